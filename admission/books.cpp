#include "admission/books.hpp"

#include <algorithm>

namespace queue {

bool Cell::at_rest(Instant now) const { return worker != 0 && jobs == 0 && now - std::max(started, seen_busy) > 500ms; }

Bytes HandlerBook::known_peak() const {
  return std::max(declared, std::min(profile.memory.peak, limit.value_or(profile.memory.peak)));
}

bool Books::wanted_has_process() const {
  return wanted && std::ranges::any_of(cells(), [&](const Cell& cell) {
           return cell.worker != 0 && !cell.busy() && cell.handler == wanted->handler;
         });
}

Cell* Books::open_cell(int worker, std::size_t handler, Instant now) {
  const auto index = static_cast<std::size_t>(std::ranges::find(cells(), 0, &Cell::worker) - cells().begin());
  if (index == most_cells) return nullptr;
  cells_in_use = std::max(cells_in_use, index + 1);
  return &(cell_store.at(index) = {.worker = worker,
                                   .serial = ++last_serial,
                                   .handler = handler,
                                   .warm = handlers.at(handler).warm,
                                   .started = now,
                                   .grew = now});
}

void Books::close_cell(Cell& cell) {
  cell = {};
  while (cells_in_use > 0 && cells().back().worker == 0) --cells_in_use;
}

void note_use(Cell& cell, Bytes held, Bytes mapped, Instant now) {
  if (held > cell.grew_to + std::max(cell.grew_to / 20, 1_MiB)) {
    cell.grew = now;
    cell.grew_to = held;
  }
  if (cell.busy()) cell.seen_busy = now;
  cell.used = held;
  cell.peak = std::max(cell.peak, held);
  cell.mapped = std::max(cell.mapped, mapped);
}

void note_stirring(Cell& cell, Duration lasted, Instant now) { cell.grew = std::min(cell.grew + lasted * 9 / 10, now); }

}  // namespace queue
