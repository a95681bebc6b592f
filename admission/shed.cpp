#include "admission/shed.hpp"

#include <algorithm>

#include "admission/gate.hpp"

namespace queue {
namespace {

/// A sole job is ended only when the container really is about to run out, however large the headroom is set.
constexpr Bytes last_margin = 16_MiB;

class Shedding {
 public:
  explicit Shedding(const Books& books) : books_(books) {
    for (std::size_t index = 0; index < books.cells().size(); ++index) {
      const Cell& cell = books.cells()[index];
      const auto& limit = books.handlers.at(cell.handler).limit;
      if (cell.worker == 0 || cell.pid == 0) continue;
      if (cell.verdict != Verdict::none) {
        freed_ += cell.used;
      } else if (limit && cell.used > *limit) {
        kill(index, Verdict::over_limit, *limit);
      } else {
        (cell.busy() ? busy_ : idle_).push_back(index);
      }
    }
    const auto by_start = [&](std::size_t index) { return books.cells()[index].started; };
    std::ranges::sort(busy_, std::less(), by_start);
    std::ranges::sort(idle_, std::greater(), by_start);
  }

  /// Idle warm processes go first, the longest idle before the others.
  void evict_until(Bytes needed) {
    while (freed_ < needed && !idle_.empty()) kill_last(idle_, Verdict::evicted);
  }

  /// The job that started last has least work to lose. The oldest is left, so that something always finishes.
  void shed_until(Bytes needed) {
    while (freed_ < needed && busy_.size() > 1) kill_last(busy_, Verdict::shed);
  }

  void shed_one() {
    if (kills_.empty() && freed_ == Bytes{} && busy_.size() > 1) kill_last(busy_, Verdict::shed);
  }

  void end_sole_job(Bytes limit) {
    if (freed_ == Bytes{} && kills_.empty() && busy_.size() == 1 && books_.cells()[busy_[0]].used > last_margin) {
      kill(busy_[0], Verdict::exhausted, limit);
    }
  }

  [[nodiscard]] const std::vector<Kill>& kills() const { return kills_; }

 private:
  void kill(std::size_t index, Verdict verdict, Bytes bound) {
    kills_.push_back({index, verdict, bound});
    freed_ += books_.cells()[index].used;
  }

  void kill_last(std::vector<std::size_t>& cells, Verdict verdict) {
    kill(cells.back(), verdict, {});
    cells.pop_back();
  }

  const Books& books_;
  std::vector<std::size_t> busy_;
  std::vector<std::size_t> idle_;
  std::vector<Kill> kills_;
  Bytes freed_;  ///< by those that have been killed and are not gone yet
};

/// Whether some job has left what was known of its handler, so that nothing says where its growth will stop.
bool is_off_the_map(const Books& books) {
  return std::ranges::any_of(books.cells(), [&](const Cell& cell) {
    const HandlerBook& book = books.handlers.at(cell.handler);
    return cell.busy() && cell.used > std::max(book.declared, book.profile.memory.peak);
  });
}

}  // namespace

std::vector<Kill> decide_kills(const Books& books, const Strain& strain, Instant now) {
  Shedding shedding(books);
  const Gate gate(books, now);
  if (books.wanted && books.capacity) {
    // Only if that, with what is busy now, lets it start; else a warm process would be lost for nothing.
    Bytes idle;
    for (const Cell& cell : books.cells()) idle += cell.busy() ? Bytes{} : cell.used;
    const Bytes lacking = gate.expected(books.wanted->handler) - *gate.room();
    if (lacking <= idle || gate.busy() == 0) shedding.evict_until(lacking);
  }
  if (strain.available) {
    // A kill takes until the next reading to show, so growth that is not accounted for is carried forward.
    const Bytes coming = is_off_the_map(books) ? std::max(strain.fall, {}) : Bytes{};
    const Bytes lacking = strain.headroom / 2 + coming * 2 - *strain.available;
    shedding.evict_until(lacking);
    shedding.shed_until(lacking);
    if (*strain.available - coming < std::min(last_margin, strain.headroom / 2)) shedding.end_sole_job(strain.limit);
  }
  if (strain.under_pressure) shedding.shed_one();
  return shedding.kills();
}

}  // namespace queue
