#pragma once

#include <string>

#include "change/source.h"

namespace lockstep::messages {

/// What a stream has delivered: its keys, and "sweep:<rule>" for each rule of a sweep.
struct Seen {
  std::string work;
  change::Position position;

  change::Sink sink() {
    return [this](const change::Batch& batch) {
      for (size_t i = 0; i < batch.keys.size(); ++i) work.append(batch.keys[i].name).append(" ");
      for (const change::SweepRequest& sweep : batch.sweeps) {
        for (const rules::RuleIndex rule : sweep.rules)
          work += "sweep:" + std::to_string(rule) + " ";
      }
      position = batch.position.value_or(position);
    };
  }
};

}  // namespace lockstep::messages
