#include "probe/probe.hpp"

#include <fmt/core.h>

#include <random>

#include "probe/cgroup_paths.hpp"
#include "probe/mounts.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/temp_folder.hpp"

namespace queue {
namespace {

constexpr std::string_view v2_mount = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

/// A host of 16 GiB with 8 free, and 8 CPUs.
class FakeHost : public TempFolder {
 public:
  explicit FakeHost(std::string_view membership = "0::/pod/app\n", std::string_view mounts = v2_mount) {
    write("proc/meminfo", "MemTotal:       16777216 kB\nMemFree: 1 kB\nMemAvailable:    8388608 kB\n");
    write("proc/self/status", "Cpus_allowed:\tff\nCpus_allowed_list:\t0-7\n");
    write("proc/self/cgroup", membership);
    write("proc/self/mountinfo", mounts);
  }
  void set(const std::string& file, std::string_view text) const { write("sys/fs/cgroup/" + file, text); }
  void set(const std::string& file, Bytes size) const { set(file, fmt::format("{}\n", size.count)); }
  void set_v2(const std::string& cgroup, Bytes limit, Bytes used) const {
    set(cgroup + "/memory.max", limit);
    set(cgroup + "/memory.current", used);
  }
  [[nodiscard]] double cpus() const { return Probe(path()).cpus(); }
  [[nodiscard]] std::string memory() const { return summary(Probe(path()).memory()); }

  static std::string summary(const MemorySnapshot& seen) {
    const auto shown = [](std::optional<Bytes> size) { return size ? format_size(*size) : "unknown"; };
    return fmt::format("{}: {} of {}", name_of(seen.source), shown(seen.available), shown(seen.limit));
  }
};

TEST_CASE("The tightest limit and the least room may belong to different ancestors") {
  const FakeHost host;
  host.set_v2("pod", 2_GiB, 1948_MiB);
  host.set_v2("pod/app", 1_GiB, 200_MiB);
  CHECK(host.memory() == "cgroup-v2: 100MiB of 1GiB");
}

TEST_CASE("The kernel's kills are counted by the nearest cgroup that has the memory controller") {
  const auto kills = [](const FakeHost& host) { return oom_kills_in(Probe(host.path()).oom_counter()); };
  const FakeHost v2;
  CHECK_FALSE(kills(v2));
  v2.set("pod/memory.events", "oom 9\noom_kill 3\noom_group_kill 0\n");
  CHECK(kills(v2) == 3);
  const FakeHost v1("4:memory:/\n", "");
  v1.set("memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
  CHECK(kills(v1) == 2);
}

TEST_CASE("Page cache is available, and tmpfs is not") {
  const FakeHost host;
  host.set_v2("pod/app", 1_GiB, 1000_MiB);
  host.set("pod/app/memory.stat", fmt::format("file {}\nshmem {}\ninactive_file {}\nactive_file {}\n", (900_MiB).count,
                                              (200_MiB).count, (300_MiB).count, (400_MiB).count));
  CHECK(host.memory() == "cgroup-v2: 724MiB of 1GiB");
}

TEST_CASE("The kernel's cache of file names is available") {
  const FakeHost v2;
  v2.set_v2("pod/app", 400_MiB, 400_MiB);
  v2.set("pod/app/memory.stat", fmt::format("slab_reclaimable {}\n", (300_MiB).count));
  CHECK(v2.memory() == "cgroup-v2: 300MiB of 400MiB");

  const FakeHost v1("4:memory:/\n", "");
  v1.set("memory/memory.limit_in_bytes", 400_MiB);
  v1.set("memory/memory.usage_in_bytes", 400_MiB);
  v1.set("memory/memory.kmem.usage_in_bytes", 300_MiB);
  CHECK(v1.memory() == "cgroup-v1: 280MiB of 400MiB");
}

TEST_CASE("memory.high is a limit, and a change is noticed") {
  const FakeHost host;
  const Probe probe(host.path());
  host.set("pod/app/memory.max", "max\n");
  host.set("pod/app/memory.current", 600_MiB);
  CHECK(FakeHost::summary(probe.memory()) == "meminfo: 8GiB of 16GiB");
  host.set("pod/app/memory.high", 512_MiB);
  CHECK(FakeHost::summary(probe.memory()) == "cgroup-v2: 0B of 512MiB");
}

TEST_CASE("A cgroup has no more than its host") {
  const FakeHost host;
  host.set_v2("pod/app", 12_GiB, 1_GiB);
  CHECK(host.memory() == "cgroup-v2: 8GiB of 12GiB");
  host.set_v2("pod/app", 32_GiB, 1_GiB);
  CHECK(host.memory() == "meminfo: 8GiB of 16GiB");
}

TEST_CASE("What cannot be read is unknown") {
  const TempFolder nothing;
  const Probe probe(nothing.path());
  CHECK(FakeHost::summary(probe.memory()) == "none: unknown of unknown");
  CHECK_FALSE(probe.memory_stall());
  CHECK(probe.cpus() >= 1);

  const FakeHost host;
  for (const char* garbled : {"", "12abc\n", "-5\n", "99999999999999999999\n"}) {
    host.set("pod/app/memory.max", garbled);
    CHECK(host.memory() == "meminfo: 8GiB of 16GiB");
    host.set("pod/app/memory.max", 1_GiB);
    host.set("pod/app/memory.current", garbled);
    CHECK(host.memory() == "cgroup-v2: unknown of 1GiB");
  }
}

TEST_CASE("A v1 container on a hybrid host finds its cgroups at the mount points") {
  const FakeHost host("5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n3:cpuset:/docker/abc\n0::/docker/abc\n",
                      "1 0 0:1 /docker/abc /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                      "2 0 0:2 /docker/abc /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                      "3 0 0:3 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
                      "4 0 0:4 /docker/abc /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n");
  host.set("memory/memory.limit_in_bytes", "9223372036854771712\n");
  host.set("memory/memory.usage_in_bytes", 300_MiB);
  CHECK(host.memory() == "meminfo: 8GiB of 16GiB");
  host.set("memory/memory.stat", fmt::format("inactive_file 0\nhierarchical_memory_limit {}\ntotal_inactive_file {}\n",
                                             (1_GiB).count, (200_MiB).count));
  CHECK(host.memory() == "cgroup-v1: 924MiB of 1GiB");
  host.set("memory/memory.limit_in_bytes", 512_MiB);
  CHECK(host.memory() == "cgroup-v1: 412MiB of 512MiB");

  host.set("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  host.set("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK(host.cpus() == 8);
  host.set("cpuset/cpuset.cpus", "0-1,4\n");
  CHECK(host.cpus() == 3);
  host.set("cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  CHECK(host.cpus() == 1.5);
}

TEST_CASE("CPUs are the least of affinity, cpusets and every ancestor's quota") {
  const FakeHost host;
  host.set("pod/app/cpu.max", "1600000 100000\n");
  CHECK(host.cpus() == 8);
  host.write("sys/devices/system/cpu/online", "0-5\n");
  CHECK(host.cpus() == 6);
  host.set("pod/app/cpuset.cpus.effective", "2,3\n");
  host.set("pod/cpu.max", "50000 0\n");
  CHECK(host.cpus() == 2);
  host.set("pod/cpu.max", "50000 100000\n");
  CHECK(host.cpus() == 0.5);
}

constexpr std::string_view host_stalls = "some avg10=0.00 total=9\nfull avg10=0.00 total=7\n";
constexpr std::string_view own_stalls = "some avg10=0.00 total=5\nfull avg10=0.00 total=3\n";

TEST_CASE("Memory stalls are the cgroup's own, and never the host's") {
  const FakeHost host;
  const Probe probe(host.path());
  host.write("proc/pressure/memory", host_stalls);
  host.set("memory.pressure", host_stalls);
  CHECK_FALSE(probe.memory_stall());
  host.set("pod/app/memory.pressure", own_stalls);
  CHECK(probe.memory_stall() == 3us);
}

TEST_CASE("The root cgroup's stalls count only if it is the root of a container") {
  const FakeHost host("0::/\n");
  host.set("memory.pressure", own_stalls);
  CHECK_FALSE(Probe(host.path()).memory_stall());
  host.set("cgroup.events", "populated 1\n");
  CHECK(Probe(host.path()).memory_stall() == 3us);
}

TEST_CASE("Under v1, stalls are known only from a v2 cgroup of the same name") {
  const auto stall = [](std::string_view membership) {
    const FakeHost host(membership,
                        "1 0 0:1 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                        "2 0 0:2 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
    host.write("proc/pressure/memory", host_stalls);
    host.set("unified/memory.pressure", host_stalls);
    host.set("unified/containerd.service/memory.pressure", host_stalls);
    host.set("unified/app/memory.pressure", own_stalls);
    return Probe(host.path()).memory_stall();
  };
  CHECK(stall("4:memory:/app\n0::/app\n") == 3us);
  CHECK_FALSE(stall("4:memory:/app\n"));
  CHECK_FALSE(stall("4:memory:/app\n0::/\n"));
  CHECK_FALSE(stall("4:memory:/app\n0::/containerd.service\n"));
  CHECK_FALSE(stall("4:memory:/\n0::/\n"));
}

TEST_CASE("A path is on a mount of its own only below that mount's point") {
  const FakeHost host("", "10 10 0:10 / / rw  - overlay none rw\n11 10 0:11 / /no\\040such/jobs rw  - 9p none rw\n");
  CHECK_FALSE(is_on_root_mount("/no such/jobs", host.path()));
  CHECK_FALSE(is_on_root_mount("/no such/jobs/store", host.path()));
  CHECK(is_on_root_mount("/no such/jobs2", host.path()));
  CHECK(is_on_root_mount("/no such/jobs/../other", host.path()));
}

TEST_CASE("Cgroup folders are found under any mount") {
  using Folders = std::vector<std::string>;
  const auto folders = [](std::string_view membership, std::string_view mounts) {
    return find_cgroups("memory", membership, mounts).folders;
  };
  const std::string_view pod_mount = "1 0 0:1 /pod /cg rw - cgroup2 none rw\n";
  CHECK(folders("0::/\n", v2_mount) == Folders{"/sys/fs/cgroup"});
  CHECK(folders("0::/pod/a:b\n", pod_mount) == Folders{"/cg/a:b", "/cg"});
  CHECK(folders("0::/pod2/a\n", pod_mount) == Folders{"/cg"});
  CHECK(folders("0::/../other\n", v2_mount) == Folders{"/sys/fs/cgroup"});
  CHECK(folders("0::/pod\n", std::string(pod_mount).append(v2_mount)) ==
        Folders{"/sys/fs/cgroup/pod", "/sys/fs/cgroup"});
  CHECK(folders("0::/a\\x2db/c\n", "1 0 0:1 /a\\134x2db /my\\040cg rw - cgroup2 none rw\n") ==
        Folders{"/my cg/c", "/my cg"});
  CHECK(folders("4:memory:/a\n", "") == Folders{"/sys/fs/cgroup/memory/a", "/sys/fs/cgroup/memory"});
}

TEST_CASE("Available memory is the least room at any level") {
  const FakeHost host;
  const Probe probe(host.path());
  std::mt19937 random(5);
  for (int round = 0; round < 100; ++round) {
    Bytes least = 8_GiB;
    for (const char* cgroup : {".", "pod", "pod/app"}) {
      const Bytes limit = 1_MiB * static_cast<std::int64_t>(random() % 16'000);
      const Bytes used = 1_MiB * static_cast<std::int64_t>(random() % 2000);
      host.set_v2(cgroup, limit, used);
      least = std::min(least, std::max(Bytes{}, limit - used));
    }
    CHECK(probe.memory().available == least);
  }
}

}  // namespace
}  // namespace queue
