#include "store/writer.h"

#include <gtest/gtest.h>

#include <cstring>

#include "store/cells.h"
#include "store/reader.h"

namespace stallmeter::internal {
namespace {

class WriterTest : public ::testing::Test {
 protected:
  std::unique_ptr<Writer> Claim() const { return *Writer::Claim(file); }

  static Word* CellsOf(Writer& writer, CellKind kind) {
    return writer.TakeCells({writer.AddSeries(writer.AddFamily("family"), "labels"), kind});
  }

  const SetupLock lock;
  const std::shared_ptr<StoreFile> file = *StoreFile::Anonymous();
};

TEST_F(WriterTest, AReaderSeesEachLiveWritersOwnSlot) {
  const auto first = Claim();
  auto second = Claim();
  *CellsOf(*second, CellKind::kCounter) = 7;
  Reader reader(file);
  ASSERT_EQ(reader.Read(-1).size(), 2);
  EXPECT_TRUE(reader.Read(-1)[1].alive);

  second = nullptr;
  const SlotReading dead = reader.Read(-1)[1];
  EXPECT_FALSE(dead.alive);
  std::uint64_t total = 0;
  EXPECT_TRUE(LogParser().Continue(dead.view, [&](const LogEntry& entry) {
    if (entry.record.type == RecordType::kCells) total += Load(*dead.view.At(entry.offset));
    return true;
  }));
  EXPECT_EQ(total, 7);
}

TEST_F(WriterTest, TheNextOwnerCarriesTotalsOnWithoutGrowthAndHidesLevels) {
  auto writer = Claim();
  *CellsOf(*writer, CellKind::kCounter) = 7;
  CellsOf(*writer, CellKind::kGauge)[kGaugeShown] = 1;
  const std::size_t used = writer->view().used;
  writer = nullptr;

  writer = Claim();
  EXPECT_EQ(writer->slot(), 0);
  EXPECT_EQ(Load(*CellsOf(*writer, CellKind::kCounter)), 7);
  EXPECT_EQ(Load(CellsOf(*writer, CellKind::kGauge)[kGaugeShown]), 0);
  EXPECT_EQ(writer->view().used, used);
}

TEST_F(WriterTest, BytesLeftByAnOwnerThatDiedMidRecordAreNotCounted) {
  auto writer = Claim();
  const SlotView view = writer->view();
  std::memset(const_cast<char*>(view.base) + view.used, 0xAB, 2 * kPageBytes);
  writer = nullptr;
  writer = Claim();
  EXPECT_EQ(Load(*CellsOf(*writer, CellKind::kCounter)), 0);
}

TEST_F(WriterTest, TheParserRefusesEachRecordThatPointsOutside) {
  const auto writer = Claim();
  CellsOf(*writer, CellKind::kCounter);
  const SlotView whole = writer->view();
  const auto parses = [&](const std::function<void(Record&)>& damage, std::size_t cut = 0) {
    std::string copy(whole.base, whole.used);
    damage(*reinterpret_cast<Record*>(copy.data() + copy.size() - sizeof(Record)));
    return LogParser().Continue({copy.data(), copy.size() - cut}, [](auto&) { return true; });
  };
  ASSERT_TRUE(parses([](Record&) {}));
  EXPECT_FALSE(parses([](Record&) {}, 8));
  EXPECT_FALSE(parses([](Record& r) { r.offset = 1 << 29; }));
  EXPECT_FALSE(parses([](Record& r) { r.offset = 0; }));
  EXPECT_FALSE(parses([](Record& r) { r.offset += 1; }));
  EXPECT_FALSE(parses([](Record& r) { r.parent = 1; }));
  EXPECT_FALSE(parses([](Record& r) { r.lane = 1; }));
  EXPECT_FALSE(parses([](Record& r) { r.lane = kMaxLanes; }));
  EXPECT_FALSE(parses([](Record& r) { r.kind = CellKind::kNone; }));
  EXPECT_FALSE(parses([](Record& r) { r = {}; }));
  EXPECT_FALSE(parses([](Record& r) { r = {.type = RecordType::kFamily, .size = ~0U}; }));
}

TEST_F(WriterTest, AnExemplarLeftHalfWrittenIsSkippedAndThenReplaced) {
  const auto writer = Claim();
  Word* const cells = CellsOf(*writer, CellKind::kExemplar);
  EXPECT_FALSE(ReadExemplar(cells));
  *cells = 3;
  EXPECT_FALSE(ReadExemplar(cells));
  WriteExemplar(cells, 1.5, {"trace", std::string(100, 'r')});
  EXPECT_EQ(ReadExemplar(cells).value().trace_id, "trace");
  EXPECT_EQ(ReadExemplar(cells).value().request_id, std::string(55, 'r'));
}

}  // namespace
}  // namespace stallmeter::internal
