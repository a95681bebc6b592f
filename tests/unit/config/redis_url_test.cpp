#include "config/redis_url.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

std::string url_complaint(const std::string& url) {
  try {
    check_redis_url(url);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST_CASE("A URL is described without its login", "[redis_url]") {
  const auto [url, described] = GENERATE(table<std::string, std::string>({
      {"redis://host", "redis://host:6379/0"},
      {"redis://host:/", "redis://host:6379/0"},
      {" REDIS://me:secret@my_host:7/3/\r\n", "redis://my_host:7/3"},
      {"rediss://[::1]:7?db=2&password=secret", "rediss://[::1]:7/2"},
      {"valkeys://host", "rediss://host:6379/0"},
      {"unix:///run/my app/redis@1.sock", "unix:///run/my app/redis@1.sock"},
      {"unix://me:secret@/r%20.sock?db=4", "unix:///r .sock?db=4"},
      {"redis+sentinel://:secret@a:1,[::1],c/jobs/2", "redis+sentinel://a:1,[::1]:26379,c:26379/jobs/2"},
      {"rediss+sentinel://a/jobs?sentinel_password=secret", "rediss+sentinel://a:26379/jobs/0"},
  }));
  CHECK(describe_redis_url(parse_redis_url(url)) == described);
}

TEST_CASE("A login is read as other Redis clients read it", "[redis_url]") {
  CHECK(parse_redis_url("redis://m%40e:a+b:c%2F@h").login == RedisLogin{"m@e", "a+b:c/"});
  CHECK(parse_redis_url("redis://alone@h").login == RedisLogin{"", "alone"});
  CHECK(parse_redis_url("redis://me:@h").login == RedisLogin{"me", ""});
  CHECK(parse_redis_url("redis://:a^b {é}@h").login == RedisLogin{"", "a^b {é}"});
  CHECK(parse_redis_url("unix:///s?username=me&password=a+b").login == RedisLogin{"me", "a+b"});
  CHECK(parse_redis_url("redis+sentinel://h/s?sentinel_username=u&sentinel_password=p").sentinel_login ==
        RedisLogin{"u", "p"});
  CHECK_FALSE(parse_redis_url("redis://:@h").login.given());
}

TEST_CASE("Any byte in a password arrives when escaped; unescaped it arrives or is refused unseen", "[redis_url]") {
  const std::string before = GENERATE("", "123", "sesame");
  for (int byte = 0; byte < 256; ++byte) {
    const std::string password = before + static_cast<char>(byte) + "sesame";
    CAPTURE(password);
    CHECK(parse_redis_url(fmt::format("redis://me:{}%{:02x}sesame@h", before, byte)).login.password == password);

    const std::string raw = "redis://me:" + password + "@h";
    const std::string complaint = url_complaint(raw);
    if (complaint == "accepted") {
      CHECK(parse_redis_url(raw) == RedisUrl{.hosts = {{"h", 6379}}, .login = {"me", password}});
    } else {
      CHECK_THAT(complaint, Catch::Contains("percent-encode") && !Catch::Contains("sesame"));
    }
  }
}

TEST_CASE("A bad URL is refused with its cause", "[redis_url]") {
  const auto [url, cause] = GENERATE(table<std::string, std::string>({
      {" ", "is empty"},
      {"host:6379", "must start with redis://"},
      {"http://host", "must start with redis://"},
      {"redis://", "names no host"},
      {"redis://my host", "neither a name nor an address"},
      {"redis://host:0", "port"},
      {"redis://host:65536", "port"},
      {"redis://host/jobs", "database"},
      {"redis://host/-1", "database"},
      {"redis://host/1/2", "more than a database"},
      {"redis://host?ssl=true", "unknown option"},
      {"redis://a,b", "several hosts"},
      {"unix://redis.sock", "three slashes"},
      {"unix:///", "names no socket"},
      {"redis+sentinel://a,b", "names no service"},
      {"redis+sentinel://a,/jobs", "names no host"},
  }));
  CHECK_THAT(url_complaint(url), Catch::Contains(cause));
}

}  // namespace
}  // namespace queue
