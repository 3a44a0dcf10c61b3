// Model Explorer's custom node data. Its reader of .tflite files knows a node by the operator's
// index, and a graph by the subgraph's name.
#include <map>

#include "src/tools/common/text.h"
#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

// As text, since an object of Json takes quadratic time to fill.
std::string graph_data(const std::vector<std::string>& results) {
  return fmt::format(R"({{"name":"Keel: microseconds","results":{{{}}},)"
                     R"("gradient":[{{"stop":0,"bgColor":"#ffffff"}},)"
                     R"({{"stop":1,"bgColor":"#e8590c"}}]}})",
                     join(results, ","));
}

}  // namespace

std::string to_node_data(const ProfileReport& report) {
  std::map<int32_t, std::vector<std::string>> results;
  for (const OperatorReport& op : report.operators) {
    results[op.id.subgraph].push_back(
        fmt::format(R"("{}":{{"value":{:.3f}}})", op.id.index, 1e3 * op.ms));
  }
  // Data without a graph's name goes to the graph that is open.
  if (results.size() <= 1 || report.subgraph_names.empty())
    return graph_data(results.empty() ? std::vector<std::string>() : results.begin()->second) +
           "\n";
  // Of graphs with one name, only the first can be told apart.
  std::map<std::string, int32_t> by_name;
  for (const auto& [subgraph, name] : report.subgraph_names) {
    const std::string default_name = subgraph == 0 ? "main" : fmt::format("subgraph_{}", subgraph);
    by_name.emplace(name.empty() ? default_name : name, subgraph);
  }
  std::vector<std::string> graphs;
  graphs.reserve(by_name.size());
  for (const auto& [name, subgraph] : by_name) {
    graphs.push_back(Json(name).dump() + ":" + graph_data(results[subgraph]));
  }
  return "{" + join(graphs, ",") + "}\n";
}

}  // namespace keel::tools
