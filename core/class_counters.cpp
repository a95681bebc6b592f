#include "core/class_counters.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace queue {

std::pair<ClassCounters::Slot*, std::size_t> ClassCounters::probe(std::size_t handler, std::string_view job_class) {
  for (std::size_t at = std::hash<std::string_view>()(job_class) + handler;; ++at) {
    Slot& slot = slots_.at(at % slots_.size());
    const std::size_t number = slot.load();
    if (number == 0) return {&slot, 0};
    const Entry& entry = entries_.at(number - 1);
    if (entry.handler == handler && entry.name() == job_class) return {&slot, number};
  }
}

ClassTally* ClassCounters::find(std::size_t handler, std::string_view job_class) {
  if (job_class.size() > max_name_bytes) return &rest_;
  if (const std::size_t number = probe(handler, job_class).second; number > 0) return &entries_.at(number - 1).tally;
  return size_.load() == max_classes ? &rest_ : nullptr;
}

ClassTally& ClassCounters::find_or_add(std::size_t handler, std::string_view job_class) {
  if (ClassTally* known = find(handler, job_class)) return *known;
  const std::size_t number = size_.load() + 1;
  Entry& entry = entries_.at(number - 1);
  entry.handler = handler;
  entry.name_size = job_class.size();
  std::ranges::copy(job_class, entry.name_bytes.begin());
  // A death between these two wastes the entry. Nothing is counted in it, so `list` leaves it out.
  size_.store(number);
  probe(handler, job_class).first->store(static_cast<std::uint16_t>(number));
  return entry.tally;
}

std::vector<NamedClassTally> ClassCounters::list(const ByName<std::size_t>& handlers) const {
  std::vector<NamedClassTally> tallies;
  const auto add = [&](const NamedClassTally& each) {
    if (each.tally->running.total().count > 0) tallies.push_back(each);
  };
  const std::size_t size = size_.load();
  std::map<std::size_t, std::string_view> names;
  if (size > 0) {
    for (const auto& [name, index] : handlers) names[index] = name;
  }
  for (std::size_t at = 0; at < size; ++at) {
    const Entry& entry = entries_.at(at);
    if (const auto name = names.find(entry.handler); name != names.end())
      add({name->second, entry.name(), &entry.tally});
  }
  add({rest_name, rest_name, &rest_});
  return tallies;
}

}  // namespace queue
