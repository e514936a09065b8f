// The parts that connect lpfrun to its ranks, without a launcher.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "support/rank_state.hpp"
#include "tools/common/descriptors.hpp"
#include "tools/lpfrun/channel.hpp"
#include "tools/lpfrun/output_merger.hpp"

namespace lpf::tools {
namespace {

std::string read_bytes(const FileDescriptor& source, size_t size) {
  std::string bytes(size, '\0');
  for (size_t offset = 0; offset < size;) {
    const ssize_t count = read(source.get(), bytes.data() + offset, size - offset);
    if (count <= 0) return bytes.substr(0, offset);
    offset += static_cast<size_t>(count);
  }
  return bytes;
}

class OutputMerging : public testing::Test {
 protected:
  FileDescriptor add_source() {
    Pipe pipe = create_pipe();
    merger->add_source(std::move(pipe.read_end));
    return std::move(pipe.write_end);
  }

  Pipe output = create_pipe();
  std::shared_ptr<OutputMerger> merger = OutputMerger::start(output.write_end.get());
};

TEST_F(OutputMerging, AnUnfinishedLineAppearsAtOnceAndIsCompletedFirst) {
  FileDescriptor first = add_source();
  FileDescriptor second = add_source();
  write_all(first.get(), "prompt: ");
  EXPECT_EQ(read_bytes(output.read_end, 8), "prompt: ");
  write_all(second.get(), "other\n");
  write_all(first.get(), "answer\nlast");
  first = FileDescriptor();
  second = FileDescriptor();
  EXPECT_EQ(merger->finish().get(), 0);
  EXPECT_EQ(read_bytes(output.read_end, 17), "answer\nother\nlast");
}

TEST_F(OutputMerging, AnIdleSourceDelaysNeitherTheOthersNorTheEndForever) {
  const FileDescriptor idle = add_source();
  write_all(idle.get(), "...");
  write_all(add_source().get(), "other\n");
  EXPECT_EQ(read_bytes(output.read_end, 9), "...other\n");
  EXPECT_EQ(merger->finish().get(), 0);
}

TEST(Channel, ATcpConnectionNeedsTheToken) {
  const ChannelServer server(false);
  for (const std::string& token : {server.get_token(), std::string(32, '0'), std::string()}) {
    const ChannelClient client{server.get_address(), token, 7};
    const FileDescriptor socket = client.open_connection();
    ChannelServer::Connection connection = server.accept_connection(0);
    connection.is_local = false;
    const auto hello = server.receive_hello(connection);
    EXPECT_EQ(hello ? hello->rank : 0, token == server.get_token() ? 7 : 0) << token;
  }
}

TEST(RankStateFlag, ToleratesTheSealOfMemfdNoexec) {
  constexpr unsigned noexec_seal = 8;  // MFD_NOEXEC_SEAL, which older headers lack.
  const FileDescriptor byte(memfd_create("test", MFD_ALLOW_SEALING | noexec_seal));
  if (!byte) GTEST_SKIP() << "MFD_NOEXEC_SEAL needs Linux 6.3";
  ASSERT_EQ(ftruncate(byte.get(), 1), 0);
  ASSERT_EQ(fcntl(byte.get(), F_ADD_SEALS, fcntl(RankStateFlag::create().get(), F_GET_SEALS)), 0);
  RankStateFlag state_flag(dup(byte.get()));
  EXPECT_EQ(RankStateFlag::read_state(byte), RankStateFlag::State::joined);
  state_flag.set_joined(false);
  EXPECT_EQ(RankStateFlag::read_state(byte), RankStateFlag::State::left);
}

}  // namespace
}  // namespace lpf::tools
