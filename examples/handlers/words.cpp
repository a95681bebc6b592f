// A warm handler that does one job at a time.
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace json = boost::json;

namespace {

json::object handle(const json::value& payload) {
  std::istringstream text(std::string(payload.at("text").as_string()));
  return {{"words", std::distance(std::istream_iterator<std::string>(text), {})}};
}

}  // namespace

int main() {
  std::ifstream jobs("/dev/fd/3");
  std::ofstream replies("/dev/fd/4");
  for (std::string line; std::getline(jobs, line);) {
    json::object reply;
    try {
      const json::value job = json::parse(line);
      reply["id"] = job.at("id");
      reply["result"] = handle(job.at("payload"));
    } catch (const std::exception& error) {
      reply["error"] = error.what();
    }
    reply["ok"] = !reply.contains("error");
    replies << json::serialize(reply) << '\n' << std::flush;
  }
}
