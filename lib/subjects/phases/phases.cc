#include "stallmeter/phases.h"

#include <absl/strings/ascii.h>

#include "base/handles.h"
#include "base/log.h"
#include "base/text.h"
#include "record/instrument.h"
#include "record/series_set.h"

namespace stallmeter {
namespace internal {

constexpr HistogramMetric kPhaseDuration = {"stallmeter_phase_duration_seconds",
                                            "Time that a phase took."};

// What the copies of a PhaseMetrics share.
class Phases final : public Instrument {
 public:
  Phases(const Registry& registry, std::string_view op, const std::vector<std::string>& names)
      : registry_(registry),
        op_(OneLine(op)),
        series_(registry.state(), {{"op", op}}),
        phases_(Declare(names)) {
    if (names.empty()) registry.state().Drop(DropReason::kInvalidLabels, op_, status().message());
  }

  PhaseRun Start() noexcept {
    PhaseRun started;
    Shard* const shard = OwnShard<Shard>();
    if (shard == nullptr) return started;
    started.run_.hold = LockedShard(*shard).TakeHold();
    started.run_.lap_start = clock_.Now();
    return started;
  }

  void Lap(PhaseRun& owner) noexcept {
    auto& run = owner.run_;
    if (run.laps == phases_.size()) [[unlikely]] {
      return registry_.state().Drop(DropReason::kMisuse, op_, "a run has more laps than phases");
    }
    const Phase& phase = phases_[run.laps++];
    const Nanos now = std::max(clock_.Now(), run.lap_start);
    const Nanos span = now - std::exchange(run.lap_start, now);
    if (span < kHoldBelow && run.laps < phases_.size() && run.held < std::size(run.held_nanos)) {
      run.held_nanos[run.held++] = span.count();
    } else {
      ObserveHeld(owner, run.laps - 1);
      phase.duration.Observe(span);
    }
    if (logged_.load(std::memory_order_relaxed)) [[unlikely]] {
      LogLap(phase, span);
      run.lap_start = clock_.Now();  // Writing the line is no part of the next phase.
    }
  }

  void End(PhaseRun& owner) noexcept {
    ObserveHeld(owner, owner.run_.laps);
    LockedShard(*owner.run_.hold.shard).ReleaseHold();
  }

  const Gate& gate() const { return gate_; }
  Status status() const {
    return phases_.empty() ? Status::Error("there are no phases") : series_.status();
  }

 private:
  // A clock read waits for the observation before it, which would add much to so short a phase.
  // Such laps are observed together: at the next long lap, the last lap or the run's end.
  static constexpr Nanos kHoldBelow = std::chrono::microseconds(1);

  struct Phase {
    DurationHistogram duration;
    std::string log_name;
  };

  std::vector<Phase> Declare(const std::vector<std::string>& names) {
    std::vector<Phase> phases;
    phases.reserve(names.size());
    for (const std::string& name : names) {
      phases.push_back(
          {series_.Add(kPhaseDuration, {{"phase", name}}), OneLine(absl::AsciiStrToUpper(name))});
    }
    return phases;
  }

  // The held laps are those just before `next`.
  void ObserveHeld(PhaseRun& owner, std::uint32_t next) const noexcept {
    const std::uint32_t held = std::exchange(owner.run_.held, 0);
    for (std::uint32_t i = 0; i < held; ++i) {
      phases_[next - held + i].duration.Observe(Nanos(owner.run_.held_nanos[i]));
    }
  }

  [[gnu::noinline]] void LogLap(const Phase& phase, Nanos span) const noexcept try {
    const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(span).count();
    Log(Cat(op_, ": [INFER_PROF][", phase.log_name, "]: ", micros, "(us)"));
  } catch (const std::bad_alloc&) {
  }

  void OnConfig(const Config& config) {
    const bool enabled = config.phases.enabled && status().ok();
    gate_ = enabled ? 1 : 0;
    logged_ = config.phases.log;
    series_.SetShown(enabled);
  }

  const Registry registry_;
  const Clock clock_ = registry_.state().clock();
  const std::string op_;
  Gate gate_ = 0;
  std::atomic<bool> logged_ = false;
  SeriesSet series_;
  const std::vector<Phase> phases_;
  ConfigHook config_hook_{registry_.state().config(), [this](auto& config) { OnConfig(config); }};
};

}  // namespace internal

using internal::InstrumentOf;
using internal::Phases;

void PhaseRun::RecordLap() noexcept {
  if (auto* const phases = InstrumentOf<Phases>(run_.hold)) phases->Lap(*this);
}

void PhaseRun::End() noexcept {
  if (auto* const phases = InstrumentOf<Phases>(run_.hold)) phases->End(*this);
}

PhaseMetrics::PhaseMetrics(std::string_view op, const std::vector<std::string>& phases,
                           const Registry& registry) {
  phases_.instrument = Phases::Make<Phases>(registry, op, phases);
  phases_.gate = &phases_.instrument->gate();
}

PhaseRun PhaseMetrics::StartRun() const noexcept { return phases_.instrument->Start(); }

Status PhaseMetrics::status() const { return StatusOf(phases_.instrument); }

}  // namespace stallmeter
