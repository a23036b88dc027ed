"""A WSGI application that counts its requests."""

import stallmeter

steps = stallmeter.Counter("steps_total", "Steps.")
stallmeter.serve(config="push.yaml")


def app(environ, start_response):
    steps.inc()
    start_response("200 OK", [])
    return [b"ok"]
