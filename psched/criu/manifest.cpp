#include "psched/criu/manifest.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "kernel_iface/descriptor.h"
#include "kernel_iface/ownership.h"
#include "psched/protocol/json_codec.h"

namespace psched::criu {
namespace {

constexpr const char* kManifestFile = "/psched.json";

// With the copies of files, which lie beside it.
void check_unaltered(const std::filesystem::path& image) {
  if (const auto why = kernel::foreign_writer_along(image))
    throw Error("its image is not restored, since {}", *why);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(image.parent_path())) {
    auto why = kernel::foreign_writer(entry.path());
    if (entry.is_symlink()) why = "it is a symbolic link";
    if (why)
      throw Error("its image is not restored, because of {}: {}", entry.path().string(), *why);
  }
}

}  // namespace

bool is_output(const Stream& stream, const Manifest& manifest) {
  return std::ranges::any_of(stream.uses, [&](const Stream::Use& use) {
    return use.pid == manifest.shepherd && (use.fd == STDOUT_FILENO || use.fd == STDERR_FILENO);
  });
}

void write_manifest(const std::string& image, const Manifest& manifest) {
  const auto file = kernel::Descriptor::open(image + kManifestFile, O_WRONLY | O_CREAT | O_EXCL);
  if (!kernel::write_all(file.get(), protocol::to_json_text(manifest) + '\n'))
    throw_errno("cannot write in {}", image);
}

Manifest decode_manifest(std::string_view text) {
  auto manifest = protocol::from_json_text<Manifest>(text);
  if (manifest.format > Manifest::kFormat)
    throw Error("its image is from psched {}; restart it with that release", manifest.psched);
  return manifest;
}

Manifest read_manifest(const std::string& image) {
  check_unaltered(image);
  return decode_manifest(kernel::read_file(image + kManifestFile, kGiB));
}

}  // namespace psched::criu
