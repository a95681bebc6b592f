#include "core/wall_time.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/frameworks/routed.hpp"

namespace queue::routed {
namespace {

std::string celery_argument(std::string_view message, std::string_view path) {
  return argument(Framework::celery, message, path);
}

std::string eta_of(std::string_view eta) {
  const auto at =
      route(Framework::celery, celery_envelope("[]", fmt::format(R"("task": "a", "eta": {})", eta))).options.at;
  return at ? format_time(WallTime(*at)) : "now";
}

TEST_CASE("A Celery task of either protocol has its name and arguments", "[messages]") {
  const auto* body =
      R"({"task": "app.summarize", "args": ["a", 2], "kwargs": {"to": {"id": 7}}, "eta": "2150-01-01T00:00:00"})";
  const std::string second = celery_task(R"(["a", 2])", R"({"to": {"id": 7}})");
  const std::string first = celery_envelope(body, "");
  const std::string hybrid = celery_envelope(body, R"("task": "app.summarize")");
  const std::string unencoded =
      fmt::format(R"({{"body": {}, "content-type": "application/json", "properties": {{}}}})", json_string(body));
  for (const std::string& task : {second, first, hybrid, unencoded}) {
    CAPTURE(task);
    CHECK(route(Framework::celery, task).job_class == "app.summarize");
    CHECK(route(Framework::celery, task).options.at.has_value() == (task != second));
    CHECK(celery_argument(task, "args.1") == "2");
    CHECK(celery_argument(task, "kwargs.to.id") == "7");
    CHECK(celery_argument(task, "kwargs.to") == "(lacking)");
    CHECK(celery_argument(task, "args.2") == "(lacking)");
  }
}

TEST_CASE("A map or a chunk gets the entry of the task that it calls", "[messages]") {
  HandlerConfig handler;
  handler.framework = Framework::celery;
  handler.jobs["app.summarize"].group = "tenant:{args.0}";
  handler.jobs["app.summarize"].concurrency_group = "api";
  const auto routing_of = [&](std::string_view task) {
    return route_message(handler, celery_envelope(R"([[], {"task": {"task": "app.summarize"}, "it": [["a"]]}, {}])",
                                                  fmt::format(R"("task": "{}")", task)));
  };
  for (const auto* task : {"celery.map", "celery.starmap"}) {
    const Routing routing = routing_of(task);
    CHECK(routing.job_class == "app.summarize");
    CHECK((routing.options.group == "tenant:" && routing.options.concurrency_group == "api"));
  }
  CHECK_FALSE(routing_of("app.other").options.group);
}

TEST_CASE("A value that kombu wraps gives the text that it had before kombu did", "[messages]") {
  const std::string task =
      celery_task(R"([{"__type__": "uuid", "__value__": {"hex": "63c760a5ad6d46519e6f9c8b08c7ca1d"}},)"
                  R"( {"__type__": "decimal", "__value__": "1.10"}, {"__type__": "account", "__value__": {"id": 7}}])");
  CHECK(celery_argument(task, "args.0") == "63c760a5-ad6d-4651-9e6f-9c8b08c7ca1d");
  CHECK(celery_argument(task, "args.1") == "1.10");
  CHECK(celery_argument(task, "args.2") == "(lacking)");
  CHECK(celery_argument(task, "args.2.id") == "7");
}

TEST_CASE("A Celery body that is not plain JSON is left closed", "[messages]") {
  const auto* body = R"([["a"], {}, {}])";
  const auto* pickle = "application/x-python-serialize";
  for (const std::string& task : {celery_envelope(body, R"("task": "a")", pickle), celery_envelope(body, "", pickle),
                                  celery_envelope(body, R"("task": "a", "compression": "application/x-gzip")"),
                                  celery_envelope("\x80\x04[[", R"("task": "a")")}) {
    CAPTURE(task);
    CHECK(celery_argument(task, "args.0") == "(lacking)");
  }
  CHECK(route(Framework::celery, celery_envelope(body, "", pickle)).job_class == "(unknown)");
  CHECK(celery_argument(celery_envelope(body, ""), "args.0") == "(unreadable)");
}

TEST_CASE("A Celery eta delays its job, unless it is past or unreadable", "[messages]") {
  CHECK(eta_of(R"("2150-01-01T04:02:08.262540+00:00")") == "2150-01-01T04:02:08.263Z");
  CHECK(eta_of(R"("2150-01-01T04:02:08-05:30")") == "2150-01-01T09:32:08Z");
  CHECK(eta_of(R"("2150-01-01T04:02:08+01:00:08")") == "2150-01-01T03:02:00Z");
  CHECK(eta_of(R"("2150-01-01 04:02:08")") == "2150-01-01T04:02:08Z");
  CHECK(eta_of(R"("2150-01-01")") == "2150-01-01T00:00:00Z");
  CHECK(eta_of(R"("9999-12-31T23:59:59.999999")") == "2199-12-31T23:59:59Z");
  for (const auto* eta : {"null", "5", R"("")", R"("2001-01-01T00:00:00Z")", R"("0001-01-01T00:00:00")",
                          R"("2150-13-01T00:00:00Z")", R"("9999-99-99T00")", R"("tomorrow at noon")"}) {
    CAPTURE(eta);
    CHECK(eta_of(eta) == "now");
  }
}

}  // namespace
}  // namespace queue::routed
