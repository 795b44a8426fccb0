// Decides which spans and errors are kept in the outlier cells, and which of those make way.
#pragma once

#include "runtime/trail.hpp"

namespace lookback::runtime {

// The calling thread has just written `end`.
struct Candidate {
  const Step& begin;
  ring::Owner beginner;
  const Step& end;
  const OpenScope* scope;  // null for an error, or a span with an id
};

void consider_span(Process& process, const Trail& trail, const Candidate& span) noexcept;
void consider_error(Process& process, const Trail& trail, const Candidate& error) noexcept;

// A thread can overwrite the begin of a span that it is still in. So once the begin is no longer in
// the thread's present sub-buffer, this saves it in a cell, which stays until it is forgotten.
void protect_open_span(Process& process, const Trail& trail, OpenScope& scope,
                       const Step& latest) noexcept;
void forget_open_span(Process& process, const OpenScope& scope) noexcept;

}  // namespace lookback::runtime
