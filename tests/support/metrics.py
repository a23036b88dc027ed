"""Reads a scrape with prometheus_client's parser, which shares no code with ours."""

from prometheus_client.parser import text_string_to_metric_families

from support.servers import get


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    def matching(self, name, **labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def total(self, name, **labels):
        """The sum of the samples of `name` that have these labels, or None if there are none."""
        found = self.matching(name, **labels)
        return sum(sample.value for sample in found) if found else None


def scrape(url):
    return Metrics(get(url + "/metrics"))
