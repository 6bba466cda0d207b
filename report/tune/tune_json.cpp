#include "report/json/writer.h"
#include "report/tune/tune_report.h"

namespace stepscope {
namespace {

void write_fix_fields(JsonWriter& json, const Fix& fix) {
  const bool placed = !fix.site.file.empty();
  json.field("rule", fix.rule);
  json.field("fix", fix.line);
  json.field("file", placed ? std::optional(fix.site.file) : std::nullopt);
  json.field("line", placed ? std::optional(fix.site.line) : std::nullopt);
  json.field("risk", fix.risk);
  json.key("changes").object([&] {
    for (const SettingChange& change : fix.changes) json.field(change.key, change.value);
  });
}

void write_speedup_fields(JsonWriter& json, const std::optional<Speedup>& speedup) {
  json.field("measured_speedup", speedup ? std::optional(speedup->factor) : std::nullopt);
  json.field("speedup_low", speedup ? std::optional(speedup->low) : std::nullopt);
  json.field("speedup_high", speedup ? std::optional(speedup->high) : std::nullopt);
}

void write_throughput(JsonWriter& json, std::string_view name, const Throughput& throughput) {
  json.key(name).object([&] {
    json.micros("step_us", throughput.step_ns);
    json.field("samples_per_s", throughput.samples_per_s);
  });
}

}  // namespace

std::string render_tune_json(const TuneReport& report) {
  const Tuning& tuning = report.tuning;
  JsonWriter json;
  json.object([&] {
    json.field("schema_version", 1);
    json.key("kept").values(tuning.kept_rules());
    write_speedup_fields(json, report.dry_run ? std::nullopt : std::optional(tuning.speedup));
    write_throughput(json, "baseline", tuning.baseline);
    write_throughput(json, "tuned", tuning.tuned);
    json.field("settings_file",
               report.dry_run ? std::nullopt : std::optional(report.settings_file));
    json.key("attempts").objects(tuning.attempts, [&](const Attempt& attempt) {
      write_fix_fields(json, attempt.fix);
      json.field("predicted_speedup", attempt.fix.predicted_speedup);
      write_speedup_fields(json, attempt.measured);
      json.field("verdict", to_string(attempt.verdict));
      json.field("reason", attempt.reason);
      json.key("logs").values(attempt.logs);
    });
    json.key("lines_to_change").objects(tuning.kept_fixes(), [&](const Fix& fix) {
      write_fix_fields(json, fix);
    });
    json.key("left_to_do").objects(tuning.left_to_do, [&](const LeftToDo& item) {
      write_fix_fields(json, item.fix);
      json.field("title", item.title);
      json.field("predicted_speedup", item.fix.predicted_speedup);
      json.field("reason", item.reason);
    });
    json.field("dry_run", report.dry_run);
    json.field("cut_short", tuning.cut_short);
    json.field("trials", report.trials);
    json.micros("elapsed_us", report.elapsed_ns);
    json.key("warnings").values(tuning.warnings);
  });
  return json.take();
}

}  // namespace stepscope
