#include "trace/bytes/gzip_writer.h"

#include <isa-l/igzip_lib.h>

#include <array>
#include <stdexcept>
#include <utility>

namespace stepscope {

struct GzipWriter::State {
  isal_zstream stream;
  std::array<std::uint8_t, ISAL_DEF_LVL2_DEFAULT> tables;
  std::array<char, std::size_t{64} << 10> output;
};

GzipWriter::GzipWriter(std::function<void(std::string_view)> write)
    : write_(std::move(write)), state_(std::make_unique<State>()) {
  isal_zstream& stream = state_->stream;
  isal_deflate_init(&stream);
  stream.gzip_flag = IGZIP_GZIP;
  stream.level = 2;
  stream.level_buf = state_->tables.data();
  stream.level_buf_size = state_->tables.size();
}

GzipWriter::~GzipWriter() = default;

void GzipWriter::compress(std::string_view piece, bool last) {
  isal_zstream& stream = state_->stream;
  stream.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(piece.data()));
  stream.avail_in = static_cast<std::uint32_t>(piece.size());
  stream.end_of_stream = last ? 1 : 0;
  while (last ? stream.internal_state.state != ZSTATE_END : stream.avail_in > 0) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(state_->output.data());
    stream.avail_out = state_->output.size();
    if (isal_deflate(&stream) != COMP_OK) throw std::logic_error("ISA-L refused its settings");
    write_({state_->output.data(), state_->output.size() - stream.avail_out});
  }
}

}  // namespace stepscope
