// Grafana's types under the names that validate.js asks for.

import type { Dashboard } from "dashboard";
import type * as heatmap from "panel/heatmap";
import type * as stat from "panel/stat";
import type * as statetimeline from "panel/statetimeline";
import type * as table from "panel/table";
import type * as timeseries from "panel/timeseries";

export type dashboard = Dashboard;
export type heatmapOptions = heatmap.Options;
export type statOptions = stat.Options;
export type statetimelineOptions = statetimeline.Options;
export type statetimelineCustom = statetimeline.FieldConfig;
export type tableOptions = table.Options;
export type timeseriesOptions = timeseries.Options;
export type timeseriesCustom = timeseries.FieldConfig;
