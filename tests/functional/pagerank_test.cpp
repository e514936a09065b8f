// The PageRank example, from its command line to its output.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <sstream>

#include "support/process.hpp"
#include "support/setup.hpp"

namespace lpf::test {
namespace {

using namespace std::string_literals;

using Edges = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
using Vertices = std::vector<std::uint64_t>;

/// The contents of a file, and part of the expected message.
using MessageCases = std::vector<std::pair<std::string, std::string>>;

/// Vertices and their ranks, as printed.
using TopRanks = std::vector<std::pair<std::uint64_t, std::string>>;

/// The textbook power iteration.
TopRanks compute_top_ranks(const Edges& edges, const Vertices& isolated_vertices = {}) {
  std::map<std::uint64_t, double> ranks;
  for (const std::uint64_t vertex : isolated_vertices) ranks[vertex] = 0;
  std::map<std::uint64_t, double> out_degrees;
  for (const auto& [source, target] : edges) {
    ranks[source] = ranks[target] = 0;
    ++out_degrees[source];
  }
  const auto vertices = static_cast<double>(ranks.size());
  for (int iteration = 0; iteration < 300; ++iteration) {
    double propagated_rank = 0;
    for (const auto& [vertex, degree] : out_degrees) propagated_rank += 0.85 * ranks[vertex];
    auto next = ranks;
    for (auto& [vertex, rank] : next) rank = (1 - propagated_rank) / vertices;
    for (const auto& [from, to] : edges) next[to] += 0.85 * ranks[from] / out_degrees[from];
    ranks = next;
  }
  TopRanks top;
  for (const auto& [vertex, rank] : ranks) {
    std::ostringstream formatted;
    formatted << std::showpoint << rank;
    top.emplace_back(vertex, formatted.str());
  }
  std::stable_sort(top.begin(), top.end(), [](const auto& a, const auto& b) {
    return std::stod(a.second) > std::stod(b.second);
  });
  top.resize(std::min<std::size_t>(top.size(), 5));
  return top;
}

CommandResult run_pagerank(unsigned processes, const std::vector<std::string>& arguments) {
  return run_command({make_lpfrun_command(processes) +
                      Strings{get_build_directory() / "examples/pagerank"} + arguments});
}

CommandResult run_pagerank_on_text(unsigned processes, std::string_view contents,
                                   const Strings& options = {}) {
  const TemporaryDirectory directory;
  return run_pagerank(processes, options + Strings{directory.write("my graph.txt", contents)});
}

TopRanks parse_top_ranks(const CommandResult& result) {
  EXPECT_EQ(result.status, 0) << result;
  std::istringstream lines(result.out.substr(result.out.find('\n') + 1));
  TopRanks top;
  for (TopRanks::value_type row; lines >> row.first >> row.second;) top.push_back(row);
  return top;
}

std::string format_edges(const Edges& edges, std::string_view line_end = "\n") {
  std::ostringstream text;
  for (const auto& [source, target] : edges) text << source << ' ' << target << line_end;
  return text.str();
}

void expect_model_ranks(unsigned processes, const Edges& edges) {
  EXPECT_EQ(parse_top_ranks(run_pagerank_on_text(processes, format_edges(edges))),
            compute_top_ranks(edges))
      << processes << " processes";
}

/// Runs the example on a pipe from the shell command `producer`.
CommandResult run_pagerank_on_pipe(unsigned processes, const std::string& producer) {
  return run_command({Strings{"sh", "-c", "(" + producer + R"() | "$@")", "sh"} +
                      make_lpfrun_command(processes) +
                      Strings{get_build_directory() / "examples/pagerank", "/dev/stdin"}});
}

/// The tests of formats and messages split their files, so that most ranges have one line or none.
constexpr unsigned reader_count = 3;

void expect_graph(std::string_view text, const Edges& edges, const Vertices& isolated_vertices = {},
                  const Strings& options = {}) {
  SCOPED_TRACE(text);
  const CommandResult result = run_pagerank_on_text(reader_count, text, options);
  EXPECT_EQ(parse_top_ranks(result), compute_top_ranks(edges, isolated_vertices));
  EXPECT_NE(result.out.find("edges: " + std::to_string(edges.size()) + ","), std::string::npos)
      << result;
}

void expect_rejection(const CommandResult& result, std::string_view cause) {
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_NE(result.err.find(cause), std::string::npos) << "no '" << cause << "' in " << result;
  EXPECT_EQ(result.err.find("LPF:"), std::string::npos) << result;
  EXPECT_EQ(result.out.find("rank\n"), std::string::npos) << result;
}

TEST(Ranks, MatchSequentialModel) {
  // With loops, repeated edges, vertices without out-edges, and more than a small table holds.
  std::mt19937_64 random(1);
  Edges edges{{7, 7}, {7, UINT64_MAX}, {7, UINT64_MAX}};
  while (edges.size() < 1500) edges.push_back({random() % 900 << 40, random() % 60 * 15 << 40});
  for (const unsigned processes : {1, 3}) expect_model_ranks(processes, edges);
}

TEST(Ranks, AreCorrectWithMoreProcessesThanVertices) {
  expect_model_ranks(5, {{UINT64_MAX, 0}, {0, 9}});
}

TEST(Ranks, TiesAreOrderedByVertex) { expect_model_ranks(2, {{30, 20}, {20, 10}, {10, 30}}); }

TEST(Ranks, AreCorrectIfOnlyProcessZeroSeesFile) {
  // /dev/stdin is a regular file only where the launcher passes on the descriptor: on process 0.
  const Edges edges{{1, 20}, {20, 300}, {1, 300}, {300, 4}};
  const CommandResult result =
      run_command({.argv = make_lpfrun_command(3) +
                           Strings{get_build_directory() / "examples/pagerank", "/dev/stdin"},
                   .input = format_edges(edges)});
  EXPECT_EQ(parse_top_ranks(result), compute_top_ranks(edges));
}

TEST(WikiVote, HasItsKnownRanks) {
  const std::filesystem::path file = LPF_SHARED_DATA "/wiki-Vote.txt";
  if (!exists(file)) GTEST_SKIP() << "SNAP's graph is not at " << file;
  const TopRanks expected{{4037, "0.00460717"},
                          {15, "0.00367986"},
                          {6634, "0.00358685"},
                          {2625, "0.00328366"},
                          {2398, "0.00260864"}};
  for (const unsigned processes : {2, 5})
    EXPECT_EQ(parse_top_ranks(run_pagerank(processes, {file})), expected);
}

TEST(Ranks, OfGeneratedGraphTakeOneSuperstepPerIteration) {
  const CommandResult result = run_pagerank(3, {"--edges", "20000"});
  EXPECT_EQ(parse_top_ranks(result).size(), 5U);
  EXPECT_EQ(parse_top_ranks(result), parse_top_ranks(run_pagerank(1, {"--edges", "20000"})));
  const auto parse_number_after = [&](const std::string& label) {
    return std::stoi(result.out.substr(result.out.find(label) + label.size()));
  };
  EXPECT_EQ(parse_number_after("edges: "), 20000);
  EXPECT_EQ(parse_number_after("processes: "), 3);
  EXPECT_GT(parse_number_after("iterations: "), 10);
  EXPECT_LT(parse_number_after("supersteps: "), parse_number_after("iterations: ") + 10);
}

TEST(Ranks, AreNotPrintedAfterInvalidLineAndJobEnds) {
  const CommandResult result = run_pagerank_on_text(3, "1 2\n3 x\n");
  expect_rejection(result, "my graph.txt:2: 'x' is not a vertex");
  EXPECT_TRUE(result.leaked_processes.empty()) << result;
}

TEST(Input, ReadsEdgeListDialects) {
  for (const std::string_view text : {
           "# From\tTo\r\n1\t20\r\n\r\n20\t300\r\n# more\r\n1\t300\r\n",
           "% note\n  1   20 \n 20  300\n\t\n1 \t300",
           "1 20\r20 300\r1 300\r",
           "\357\273\2771,20\n20, 300\n1 ,300\n",
           "\"from node\",\"to node\"\n\"1\",\"20\"\n\"20\",\"300\"\n\"1\",\"300\"\n",
           "sep=;\nOur links;;\n;;\na;b;weight\n1;20;0,5\n20;300;1,5\n1;300;\n;;\n",
           "1 20 {'weight': 2, 'day': 3}\n20 300 0,5\n1 300 2024-01-02 10:00\n",
           "Note,Target,Source\n\"a, b\",20,1\nc,300,20\n,300,1\n",
           ",u,v\n0,1.0,20.0\n1,20.0,300.0\n2,1.0,300.0\n",
           "from,total,to\n1,7,20\n20,7,300\n1,7,300\n",
           "1 20 1\n20 300 -1\n1 300 1e-3\n",
           "1 20 4 1600000000\n20 300 2 1600000001\n1 300 1 1600000002\n",
           "eid,u,v,w\n1,1,20,0.5\n2,20,300,0.5\n3,1,300,0.5\n",
           "Unnamed: 0,a,b,w\n0,1,20,0.5\n4,20,300,0.5\n7,1,300,0.5\n",
           "source_type,source_id,target_type,target_id\n7,1,8,20\n7,20,8,300\n7,1,8,300\n",
           "from_node,topic_id,to_node\n1,7,20\n20,7,300\n1,7,300\n",
           "# note\n# timestamp src dst\n#\n7 1 20\n7 20 300\n8 1 300\n",
           "% Columns: time, to, from\n7,20,1\n7,300,20\n8,300,1\n",
           "#,src,dst\n0,1,20\n1,20,300\n2,1,300\n",
           "# src -> dst\n1 20 7\n20 300 7\n1 300 7\n",
           "# Links from users to pages\n1 20 7\n20 300 7\n1 300 7\n",
           "Links\n1 20\n20 300\n1 300\n",
           "001|020\n020|300\n001|300\n",
       }) {
    expect_graph(text, {{1, 20}, {20, 300}, {1, 300}});
  }
}

TEST(Input, ReadsDirectedFormatsWithTheirIsolatedVertices) {
  for (const std::string_view text : {
           "# Directed graph\n# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t4\n1\t4\n",
           "% asym positive\n% 3 4 4\n1 2 5 1600000000\n2 4\n1 4 1\n",
           "%%MatrixMarket matrix coordinate pattern general\n% note\n\n4 4 3\n1 2\n2 4\n1 4\n",
           "%MatrixMarket Matrix Coordinate Real General\r\n4 4 3\r\n1 2 -1e3\r\n2 4 .5\r\n1 4 2",
           "c\nc 9th challenge\nc\nc\nc\nc\np sp 4 3\nc arcs\na 1 2 7\na 2 4 1\na 1 4 9\n",
           "p max 4 3\nn 1 s\nn 4 t\na 1 2 7\na 2 4 1\na 1 4 9\n",
           "p min 4 3\nn 1 5\nn 4 -5\na 1 2 0 7 1\na 2 4 0 1 1\na 1 4 0 9 1\n",
       }) {
    expect_graph(text, {{1, 2}, {2, 4}, {1, 4}}, {3});
  }
}

TEST(Input, ReadsUndirectedFormatsInBothDirections) {
  const Edges edges{{1, 2}, {2, 1}, {2, 3}, {3, 2}, {3, 3}};
  for (const std::string_view text : {
           "# Undirected graph: x.txt\n# Nodes: 3 Edges: 3\n1\t2\n2\t3\n3\t3\n",
           "# Undirected graph\n# Nodes: 3 Edges: 3\n1 2\n2 1\n2 3\n3 2\n3 3\n",
           "% sym unweighted\n1 2\n2 1\n2 3\n3 3\n",
           "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 3\n2 1\n3 2\n3 3\n",
           "%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 3\n2 1 4\n3 2 -1\n3 3 0\n",
           "%%MatrixMarket matrix coordinate complex hermitian\n3 3 3\n2 1 1 1\n3 2 0 1\n3 3 1 0\n",
           "c FILE: x.clq\np edge 3 3\ne 1 2\ne 2 3\ne 3 3\n",
           "p col 3 5\ne 1 2\ne 2 1\ne 2 3\ne 3 2\ne 3 3\n",
           "Source,Target,Type,Id\n1,2,Undirected,0\n2,3,Undirected,1\n3,3,Undirected,2\n",
       }) {
    expect_graph(text, edges);
  }
  expect_graph("1 2\n2 3\n3 3\n", edges, {}, {"--undirected"});
  expect_graph("% sym positive\n1 2\n1 2\n2 3\n", {{1, 2}, {1, 2}, {2, 1}, {2, 1}, {2, 3}, {3, 2}});
}

TEST(Input, ReadsMetisByOptionOrExtension) {
  const Edges edges{{1, 3}, {3, 1}, {3, 4}, {4, 3}};
  const TemporaryDirectory directory;
  for (const std::string_view text : {
           "% note\n5 2\n3\n\n% note\n1 4\n3\n\n",
           "5 2 001\n3 9\n\n1 9 4 2\n3 2\n",
           "5 2 10\n7 3\n7\n7 1 4\n7 3\n7\n",
           "5 2 111 2\n1 7 8 3 9\n1 7 8\n1 7 8 1 9 4 2\n1 7 8 3 2\n1 7 8\n",
       }) {
    expect_graph(text, edges, {2, 5}, {"--format", "metis"});
    EXPECT_EQ(parse_top_ranks(run_pagerank(1, {directory.write("g.Graph", text)})),
              compute_top_ranks(edges, {2, 5}));
  }
}

TEST(Input, RejectsInvalidMetis) {
  for (const auto& [text, cause] : MessageCases{
           {"3 2\n2\n1 3\n", "2 edges need 4 neighbours, but it has 3"},
           {"2 1\n2\n1\n1\n", ":4: invalid METIS file: more lines than its 2 vertices"},
           {"3 1\n2\n3\n\n", "an edge is listed at only one of its two vertices"},
           {"2 1\n1\n0\n", ":3: '0' is not a declared vertex"},
           {"1000000000000 1\n", ":1: the header declares 1000000000000 vertices"},
       }) {
    expect_rejection(run_pagerank_on_text(reader_count, text, {"--format", "metis"}), cause);
  }
}

TEST(Input, ReadsAdjacencyListsByOption) {
  for (const std::string_view text :
       {"# note\n0 1 2\n1 2\n9\n", "0: 1, 2\n1: 2\n2:\n9:\n", "id,a,b\n0,1,2\n1,2,\n9,,\n"}) {
    expect_graph(text, {{0, 1}, {0, 2}, {1, 2}}, {9}, {"--format", "adjacency"});
  }
  std::string high_degree_row = "0";
  for (int vertex = 1; vertex <= 20000; ++vertex) high_degree_row += " " + std::to_string(vertex);
  const CommandResult result =
      run_pagerank_on_text(reader_count, high_degree_row, {"--format", "adjacency"});
  EXPECT_NE(result.out.find("edges: 20000,"), std::string::npos) << result;
}

TEST(Input, RejectsAmbiguousFilesUnlessFormatIsGiven) {
  const std::string counts = "line 1 may be an edge, or the vertex and edge counts of a METIS file";
  for (const auto& [text, cause] : MessageCases{
           {"4 3\n2 3 4\n1\n1\n1\n", ":2: 3 fields, but line 1 has 2, as in an adjacency list"},
           {"3 2\n2\n1 3\n2\n", ":2: expected two vertices, unless this is an adjacency list"},
           {"4 4\n2 4\n1 3\n2 4\n1 3\n", counts},
           {"4 3\n2 3\n1 3\n1 2\n\n", counts},
           {"4 6 0\n2 3 4\n1 3 4\n1 2 4\n1 2 3\n", counts},
           {"3 3 10\n70 2 3\n70 1 3\n70 1 2\n", counts},
           {"3 2\n1 2\n2 1\n2 3\n3 2\n", counts},
           {"9 9 2\n1 2 0.5\n1 3 0.5\n", counts},
           {"1 2 3\n3 4 5\n2 6 7\n", "may be weights or an adjacency list"},
           {"source,target1,target2\n1,2,3\n2,4,5\n", "columns 'target1' and 'target2'"},
           {"src_type,src_key,dst_type,dst_key\n7,1,8,2\n", "columns 'src_type' and 'src_key'"},
           {"# src dst_ip dst_port\n1 2 80\n", "columns 'dst_ip' and 'dst_port'"},
           {"# src dst\n3 2\n1 2\n2 3\n", "line 2 may be an edge"},
           {"5 7\n1 2\n2 3\n3 4\n4 5\n5 1\n1 3\n",
            "line 1 may be the vertex and edge counts of a truncated"},
           {"5 7\n0 1\n1 2\n3 4\n", "truncated edge list"},
           {"5 5 7\n1 2 0.5\n1 5 0.5\n", "truncated edge list"},
           {"\"V1\" \"V2\" \"V3\"\n\"1\" 10 20 0.5\n",
            ":2: the row has more fields than the header"},
           {"0,10,20,0.5\n1,20,30,0.5\n", "column 1 counts from 0"},
           {"row,a,b,weight\n1,10,20,0.5\n2,20,30,0.5\n", "column 1 counts from 1"},
           {",Unnamed: 0,a,b\n0,0,10,20\n1,1,20,30\n", "column 2 counts from 0"},
           {"1: 2 3\n", ":1: expected two vertices, unless this is an adjacency list"},
           {"0 1 1\n0 0 1\n1 0 0\n", "dense matrix"},
           {"0,5,2\n5,0,7\n5,7,0\n", "dense matrix"},
           {",a,b,c\n0,0,1,1\n1,0,0,1\n2,1,0,0\n", "dense matrix"},
           {"1 1 2 3 4\n1 3 4 4 5\n", "dense matrix"},
           {"\"from\" \"to\"\n\"1\" 5 6\n", ":2: the row has more fields than the header"},
           {"id,a,b\n0,5,6\n", "the column 'id' may not hold vertices"},
       }) {
    expect_rejection(run_pagerank_on_text(reader_count, text), cause);
  }
  expect_graph("3 2\n1 2 7\n2 3\n", {{3, 2}, {1, 2}, {2, 3}}, {}, {"--format", "edges"});
}

TEST(Input, ReadsEdgeListsThatResembleRowIndexOrSizeLine) {
  const Edges path{{1, 2}, {2, 3}};
  expect_graph("1 2\n2 3\n", path);
  expect_graph("u,v,w\n1,2,0.5\n2,3,0.5\n", path);
  expect_graph("1 2 0.5\n2 3 0.5\n", path, {}, {"--format", "edges"});
  expect_graph("2 3\n1 2\n", path);
  expect_graph("3 100\n1 2\n2 3\n", {{3, 100}, {1, 2}, {2, 3}});
  expect_graph("3 4\n1 2\n2 3\n", {{3, 4}, {1, 2}, {2, 3}}, {}, {"--format", "edges"});
}

TEST(Input, RejectsUnsupportedFormatsByName) {
  for (const auto& [text, cause] : MessageCases{
           {"% bip unweighted\n1 1\n", "bipartite KONECT"},
           {"% sym dynamic\n1 2 -1\n", "dynamic KONECT"},
           {"%%MatrixMarket matrix array real general\n2 2\n0\n1\n1\n0\n", "Matrix Market array"},
           {"%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", "rectangular"},
           {"%%MatrixMarket matrix coordinate pattern\n2 2 1\n1 2\n", "Matrix Market symmetry"},
           {"p tw 2 1\n1 2\n", "DIMACS problem 'tw'"},
           {"Source,Target,Type\n1,2,Undirected\n2,3,Directed\n", "directed and undirected"},
           {"% note\n*Vertices 2\n*Edges\n1 2\n", "Pajek"},
           {"graph [\n  node [ id 1 ]\n]\n", "GML"},
           {"Creator \"x\"\ngraph\n[\n", "GML"},
           {"<?xml version=\"1.0\"?>\n<graphml>\n", "GraphML"},
           {"// note\ndigraph G {\n1 -> 2\n}\n", "DOT"},
           {"graph G {\n1 -- 2 [weight=1]\n}\n", "DOT"},
           {"{\"links\": [[1, 2]]}", "JSON"},
           {"[\n[1, 2]\n]", "JSON"},
           {"dl n=2 format=edgelist1\ndata:\n1 2\n", "UCINET"},
           {"\x1f\x8b\x08\0"s, ":1: this is a gzip file"},
           {"BZh91AY", ":1: this is a bzip2 file"},
           {"\3757zXZ\0"s, ":1: this is an xz file"},
           {"\x28\xb5\x2f\xfd", ":1: this is a zstd file"},
           {"PK\3\4", ":1: this is a zip file"},
           {"\377\3761\0 \0002\0"s, ":1: this is UTF-16"},
       }) {
    expect_rejection(run_pagerank_on_text(reader_count, text), cause);
  }
}

TEST(Input, RejectsFileThatContradictsItsHeaderOrExceedsLimit) {
  const std::string banner = "%%MatrixMarket matrix coordinate pattern general\n";
  const std::string truncated = "the header declares 2 edges, but the file lists 1";
  const std::string limits = "the limits are 300000000 and 600000000";
  for (const auto& [text, cause] : MessageCases{
           {banner + "3 3 2\n1 2\n", truncated},
           {"p sp 3 2\na 1 2 1\n", truncated},
           {"# Nodes: 3 Edges: 2\n1 2\n", truncated},
           {"% sym unweighted\n% 2 3 3\n1 2\n", truncated},
           {banner + "3 3 1\n1 2\n2 1\n", "declares 1 edges, but the file lists 2"},
           {banner + "3 3 2\n", "declares 2 edges, but the file lists 0"},
           {banner + "3 3 1\n1 4\n", ":3: '4' is not a declared vertex"},
           {"p edge 3 1\ne 0 1\n", ":2: '0' is not a declared vertex"},
           {"p edge 3 1\na 1 2\n", ":2: expected a DIMACS line that starts with c, n or e"},
           {banner + "1000000000000 1000000000000 1\n1 2\n", limits},
           {"p sp 3 600000001\n", limits},
           {"# Nodes: 300000001 Edges: 1\n1 2\n", limits},
           {"% asym unweighted\n% 1 99999999999999999999999 1\n1 2\n", limits},
       }) {
    expect_rejection(run_pagerank_on_text(reader_count, text), cause);
  }
}

TEST(Input, ReportsIgnoredData) {
  for (const auto& [text, note] : MessageCases{
           {"1,2,0.5\n", "weights and all other columns but 1 (source) and 2 (target) are ignored"},
           {"p sp 2 1\na 1 2 9\n", "the edge weights are ignored"},
           {"# undirected: no\n1 2\n", "use --undirected"},
           {"# An undirected network\n1 2\n", "use --undirected"},
       }) {
    const CommandResult result = run_pagerank_on_text(reader_count, text);
    EXPECT_EQ(parse_top_ranks(result), compute_top_ranks({{1, 2}}));
    EXPECT_NE(result.err.find(note), std::string::npos) << result;
  }
  EXPECT_EQ(run_pagerank_on_text(reader_count, "1,2,\n").err, "");
}

TEST(Input, ReadsPipe) {
  const CommandResult result = run_pagerank_on_pipe(1, R"(printf 'p edge 3 1\ne 1 2\n')");
  EXPECT_EQ(parse_top_ranks(result), compute_top_ranks({{1, 2}, {2, 1}}, {3}));
}

TEST(Input, ReadsPipeOfSeveralBatchesAndReportsProgress) {
  const CommandResult result =
      run_pagerank_on_pipe(reader_count, "yes '1 2' | head -n 200000; sleep 2; echo 2 3");
  EXPECT_EQ(parse_top_ranks(result), compute_top_ranks({{1, 2}, {2, 3}}));
  EXPECT_NE(result.out.find("edges: 200001,"), std::string::npos) << result;
  EXPECT_NE(result.err.find("pagerank: read 200001 edges\n"), std::string::npos) << result;
}

TEST(Input, ReadsEachLineOnceWhereverRangesEnd) {
  const Edges edges{{10, 2}, {2, 30}, {30, 10}, {2, 4}, {4, 30}};
  for (const std::string_view line_end : {"\n", "\r\n", "\r"}) {
    // Each step moves the first boundary by one byte.
    for (std::size_t step = 0; step < 7; ++step) {
      expect_graph(format_edges(edges, line_end) + std::string(step * reader_count, ' '), edges);
    }
  }
}

TEST(Input, ReportsOnlyFirstInvalidLine) {
  // The second range fails in its second batch, after the third has failed in its first.
  std::string text = format_edges(Edges(240000, {1, 2}));
  for (const std::size_t line_index : {159000, 161000}) text[4 * line_index] = 'x';
  const CommandResult result = run_pagerank_on_text(reader_count, text);
  expect_rejection(result, "my graph.txt:159001: 'x' is not a vertex");
  EXPECT_EQ(result.err.find("'x'"), result.err.rfind("'x'")) << result;
  expect_rejection(run_pagerank_on_pipe(reader_count, "yes '1 2' | head -n 70000; echo x 2"),
                   "/dev/stdin:70001: 'x' is not a vertex");
}

TEST(Input, GivesIsolatedVerticesLowestUnusedIds) {
  expect_graph("# Nodes: 5 Edges: 2\n0 2\n2 90\n", {{0, 2}, {2, 90}}, {1, 3});
}

TEST(Input, LimitsGrowWithProcessCount) {
  expect_rejection(run_pagerank_on_text(2, "p sp 3 400000001\n"),
                   "the limits are 200000000 and 400000000");
}

TEST(Input, ErrorsReportLineAndCause) {
  const MessageCases cases{
      {"1 2\r\n\r\n3\r\n", ":3: expected two vertices"},
      {"1,2,3\n,4,5\n", ":2: the empty column 1 is not a vertex"},
      {"1\t\t5\n", ":1: the empty column 2 is not a vertex"},
      {"x 2\n1 2\n", ":1: 'x' is not a vertex"},
      {"1 2\nfrom to\n", ":2: 'from' is not a vertex"},
      {"1,2\n#N/A,3\n", ":2: '#N/A' is not a vertex"},
      {"-1 -2\n", ":1: '-1' is not a vertex"},
      {"1 2.5\n", ":1: '2.5' is not a vertex"},
      {"1.000;2\n", ":1: '1.000' is not a vertex"},
      {"1,000\t2\n", ":1: '000\t2' is not a vertex"},
      {"1 18446744073709551616\n", ":1: '18446744073709551616' is not a vertex"},
      {"u v\nv w\nw x\nx y\ny z\nz u\n", ":6: 'z' is not a vertex"},
      {"1 2\n" + std::string((16 << 20) + 1, '7'), ":2: the line is longer than 16777216 bytes"},
      {"1 2\n3\0004\n"s, ":2: this is binary data"},
      {"", ": no edges"},
      {"# nothing\nsource,target\n", ": no edges"},
  };
  for (const auto& [text, cause] : cases)
    expect_rejection(run_pagerank_on_text(reader_count, text), cause);
}

TEST(Input, RejectsNonTextFiles) {
  const TemporaryDirectory directory;
  expect_rejection(run_pagerank(1, {directory.path()}), "Is a directory");
  expect_rejection(run_pagerank(1, {directory.path() / "absent"}), "absent: No such file");
  expect_rejection(run_pagerank(1, {"/dev/zero"}), "/dev/zero:1: this is binary data");
}

TEST(Input, RejectsInvalidArguments) {
  for (const char* edges : {"0", "-5", "12x", "", "200000001", "99999999999999999999"}) {
    expect_rejection(run_pagerank(1, {"--edges", edges}),
                     "--edges takes a number from 1 to 200000000");
  }
  expect_rejection(run_pagerank(1, {"--format", "gml", "a"}), "--format takes edges, adjacency or");
  expect_rejection(run_pagerank(1, {"--size"}), "expected one FILE");
  expect_rejection(run_pagerank(1, {"a", "b"}), "expected one FILE");
}

}  // namespace
}  // namespace lpf::test
