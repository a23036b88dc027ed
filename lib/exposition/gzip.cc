#include "exposition/gzip.h"

#include <isa-l/igzip_lib.h>

#include <stdexcept>

namespace stallmeter::internal {

struct Gzip::Stream : isal_zstream {
  std::uint8_t work_area[ISAL_DEF_LVL1_DEFAULT];
};

Gzip::Gzip(Sink sink) : out_(std::move(sink)), stream_(std::make_unique_for_overwrite<Stream>()) {
  isal_deflate_init(stream_.get());
  stream_->gzip_flag = IGZIP_GZIP;
  stream_->level = 1;
  stream_->level_buf = stream_->work_area;
  stream_->level_buf_size = sizeof stream_->work_area;
}

Gzip::~Gzip() = default;

void Gzip::Write(std::string_view piece) {
  constexpr std::size_t kStep = 16 << 10;
  stream_->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(piece.data()));
  stream_->avail_in = piece.size();
  do {
    stream_->next_out = reinterpret_cast<std::uint8_t*>(out_.Reserve(kStep));
    stream_->avail_out = kStep;
    if (isal_deflate(stream_.get()) != COMP_OK) throw std::runtime_error("gzip failed");
    out_.Commit(reinterpret_cast<char*>(stream_->next_out));
  } while (stream_->avail_out == 0 && stream_->internal_state.state != ZSTATE_END);
}

void Gzip::Finish() {
  stream_->end_of_stream = 1;
  Write("");
  out_.Flush();
}

}  // namespace stallmeter::internal
