#include "workloads/libtorch/options.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <set>

namespace workload {
namespace {

/// Unlike `CLI::Range`, this refuses NaN and words its message for people.
template <class Number>
CLI::Validator at_least(Number low) {
  constexpr Number kHigh = 1'000'000'000;
  const std::string kind = std::is_integral_v<Number> ? "a whole number" : "a number";
  const std::string wanted = kind + " from " + std::to_string(static_cast<int>(low)) + " to 1e9";
  const auto check = [low, wanted](const std::string& text) {
    Number value{};
    const bool valid = CLI::detail::lexical_cast(text, value) && value >= low && value <= kHigh;
    return valid ? std::string() : "'" + text + "' is not " + wanted;
  };
  return {check, ""};
}

Sizes default_sizes(const Options& options) {
  if (options.cuda) return options.transformer ? Sizes{16, 1024, 8, 1024} : Sizes{128, 128, 6, 128};
  return {32, options.transformer ? 64 : 32, 4, 32};
}

void add_training_flags(CLI::App& app, Options& options) {
  const auto number = [&app](const char* name, auto& value, auto low, const char* help) {
    app.add_option(name, value, help)->check(at_least(low))->capture_default_str();
  };
  number("--steps", options.steps, 1, "Optimizer steps");
  number("--seed", options.seed, 0, "Of the weights and the data");
  number("--workers", options.workers, 0, "Loader threads for each rank");
  number("--load-ms", options.load_ms, 0.0, "A batch's preparation sleeps this long");
  number("--load-cpu-ms", options.load_cpu_ms, 0.0, "A batch's preparation computes this long");
  number("--bucket-mb", options.bucket_mb, 0.0, "The size of the reducer's buckets");
  number("--accumulate", options.accumulate, 1, "Micro-batches in a step");
  number("--sync-every", options.sync_every, 0, "Steps between logs of the loss; 0 for none");
  app.add_flag("--no-sync", options.no_sync, "All-reduce only after a step's last micro-batch");
  app.add_flag("--pin-memory", options.pin_memory, "Copy batches to a GPU from pinned memory");
  const auto set_amp = [&options](const CLI::results_t& values) {
    options.amp = values.back().empty() ? "on" : values.back();
    if (std::set<std::string>{"on", "off", "bf16", "fp16"}.contains(options.amp)) return true;
    throw CLI::ValidationError("--amp", options.amp + " not in {on,off,bf16,fp16}");
  };
  app.add_option("--amp", set_amp, "Mixed precision. Alone or 'on': bf16, or fp16 before Ampere")
      ->type_size(0, 1)
      ->type_name("[on|off|bf16|fp16]");
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv, bool has_gpu) {
  CLI::App app(
      "Trains a model on generated data with LibTorch. For several ranks:\n"
      "  torchrun --standalone --nproc-per-node 2 --no-python stepscope-workload [OPTIONS]",
      "stepscope-workload");
  app.option_defaults()->take_last();
  Options options;
  std::string model = "cnn";
  std::string device = has_gpu ? "cuda" : "cpu";
  int batch_size = 0;
  app.add_option("--model", model)->check(CLI::IsMember({"cnn", "transformer"}));
  app.add_option("--device", device, "cuda where there is a GPU")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--batch-size", batch_size, "Samples for each rank and micro-batch")
      ->check(at_least(1));
  add_training_flags(app, options);
  app.add_option("--save-weights", options.weights_folder, "Write DIR/rankN.f32 at the end")
      ->type_name("DIR");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    std::cout << app.help();
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + ". --help lists the flags.");
  }

  options.transformer = model == "transformer";
  options.cuda = device == "cuda";
  if (options.cuda && !has_gpu) {
    throw UsageError("--device cuda: LibTorch finds no GPU here. Use --device cpu.");
  }
  options.sizes = default_sizes(options);
  if (batch_size > 0) options.sizes.batch = batch_size;
  return options;
}

}  // namespace workload
