#include "tests/unit/catch.hpp"
#include "tests/unit/frameworks/routed.hpp"

namespace queue::routed {
namespace {

std::string sidekiq_argument(std::string_view message, std::string_view path) {
  return argument(Framework::sidekiq, message, path);
}

std::string active_job(std::string_view job_class, std::string_view arguments) {
  return fmt::format(
      R"({{"retry":true,"queue":"mailers","class":"ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper","wrapped":"{0}",)"
      R"("args":[{{"job_class":"{0}","job_id":"da220bf4","provider_job_id":null,"queue_name":"mailers","priority":null,)"
      R"("arguments":{1},"executions":0,"exception_executions":{{}},"locale":"en"}}],"jid":"5a80867271d39b709b1b7a04"}})",
      job_class, arguments);
}

TEST_CASE("A Sidekiq job has its class, queue and arguments", "[messages]") {
  const std::string job = sidekiq_job(R"(["a",98765432109876543211,{"list":[true,-0.50e+3],"none":null,"7":"x"}])");
  const Routing routing = route(Framework::sidekiq, job);
  CHECK(routing.job_class == "SummarizeJob");
  CHECK(routing.options.queue == "default");
  for (const auto& [path, text] : ByName<std::string>{{"args.0", "a"},
                                                      {"args.1", "98765432109876543211"},
                                                      {"args.2.list.0", "true"},
                                                      {"kwargs.list.1", "-0.50e+3"},
                                                      {"kwargs.7", "x"}}) {
    CHECK(sidekiq_argument(job, path) == text);
  }
  for (const auto* path :
       {"args.2", "args.3", "args.0.0", "args.2.list", "args.2.none", "args.2.list.x", "kwargs.id"}) {
    CAPTURE(path);
    CHECK(sidekiq_argument(job, path) == "(lacking)");
  }
  CHECK(sidekiq_argument(sidekiq_job("[[1]]"), "kwargs.0") == "(lacking)");
  CHECK(sidekiq_argument(R"({"class":"A"})", "args.0") == "(lacking)");
  CHECK_FALSE(route(Framework::sidekiq, R"({"class":"A","queue":"a\nb"})").options.queue);
}

TEST_CASE("A record's id gives the text that it would as a plain argument", "[messages]") {
  const std::string job = active_job("A", R"([{"_aj_globalid":"gid://shop/Account/acme+corp%40x%2B%C3%A9%zz%4"}])");
  CHECK(sidekiq_argument(job, "args.0.id") == "acme corp@x+é%zz%4");
}

TEST_CASE("An ActiveJob has the class and arguments of the wrapped job", "[messages]") {
  const std::string job = active_job(
      "Billing::NotifyJob",
      R"([{"_aj_globalid":"gid://shop/Admin::Account/7?expires_in"},{"value":3,"_aj_symbol_keys":["value"]},)"
      R"({"plan":{"_aj_serialized":"ActiveJob::Serializers::SymbolSerializer","value":"pro"},"_aj_ruby2_keywords":["plan"]}])");
  CHECK(route(Framework::sidekiq, job).job_class == "Billing::NotifyJob");
  CHECK(sidekiq_argument(job, "args.0") == "gid://shop/Admin::Account/7?expires_in");
  CHECK(sidekiq_argument(job, "args.0.id") == "7");
  CHECK(sidekiq_argument(job, "args.1") == "(lacking)");
  CHECK(sidekiq_argument(job, "kwargs.plan") == "pro");

  const auto* newer = R"({"class":"Sidekiq::ActiveJob::Wrapper","args":[{"job_class":"A","arguments":[5]}]})";
  CHECK(route(Framework::sidekiq, newer).job_class == "A");
  CHECK(sidekiq_argument(newer, "args.0") == "5");
  const auto* plain = R"({"class":"Audit","args":[{"job_class":"A","arguments":[5]}]})";
  CHECK(sidekiq_argument(plain, "args.0.job_class") == "A");
}

TEST_CASE("A mail is listed by its job or, more closely, by its mailer", "[messages]") {
  const std::string mail =
      active_job("ActionMailer::MailDeliveryJob",
                 R"(["UserMailer","welcome","deliver_now",{"args":[9],"_aj_ruby2_keywords":["args"]}])");
  HandlerConfig handler = handler_with(Framework::sidekiq, "t:{kwargs.args.0}");
  CHECK(route_message(handler, mail).job_class == "ActionMailer::MailDeliveryJob");
  CHECK(route_message(handler, mail).options.group == "t:9");
  handler.jobs["UserMailer#*"].cost_units = 4;
  CHECK(route_message(handler, mail).job_class == "UserMailer#welcome");
  CHECK(route_message(handler, mail).options.cost == 4);
}

}  // namespace
}  // namespace queue::routed
