# shellcheck shell=bash
# What numa-guest and booted-host share: Debian's kernel, and running it under QEMU.

me=${0##*/}
qemu=
# For the QEMU options of shared folders and of disks.
share_options=security_model=none,multidevs=remap
drive_options=format=raw,if=none,cache=unsafe

die() {
  echo "$me: $*" >&2
  exit 125
}

# number OPTION VALUE MIN MAX: prints VALUE if it is an integer in range.
number() {
  if [[ ! $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] || (($2 < $3 || $2 > $4)); then
    die "$1 needs an integer from $3 to $4"
  fi
  echo "$2"
}

# shellcheck disable=SC2317  # Called by the EXIT trap.
cleanup() {
  if [[ -n $qemu ]]; then
    kill "$qemu" 2>/dev/null || true
    wait
  fi
  rm -rf "$work"
}

# begin [TOOL]...: checks for QEMU and these tools. Sets $cache, and $work to a scratch folder.
begin() {
  local tool
  for tool in qemu-system-x86_64 busybox cpio apt-get dpkg "$@"; do
    command -v "$tool" >/dev/null || die "$tool not found; run scripts/install-packages test"
  done
  if ldd "$(command -v busybox)" &>/dev/null; then die "busybox is not static; install busybox-static"; fi
  set -E
  trap 'exit 125' ERR
  cache=$(realpath -m "${PSCHED_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/psched-guest}")
  mkdir -p "$cache"
  work=$(mktemp -d "$cache/run.XXXXXX")
  trap cleanup EXIT
}

# download FOLDER PACKAGE...: unpacks the packages there.
download() {
  local deb
  echo "$me: fetching ${*:2}" >&2
  (cd "$work" && apt-get download "${@:2}") >"$work/apt.log" 2>&1 ||
    die "cannot download ${*:2} (try apt-get update): $(<"$work/apt.log")"
  for deb in "$work"/*.deb; do dpkg -x "$deb" "$1" && rm "$deb"; done
}

# publish STAGED FOLDER: puts a finished folder into the cache, unless a concurrent run has.
publish() {
  mv -T "$1" "$2" 2>/dev/null || [[ -d $2 ]]
}

# add_module NAME: stages a module after its dependencies; skips built-in ones.
add_module() {
  local target=$work/stage/modules/$1.ko source dependency
  [[ -e $target ]] && return
  source=$(find "$work/deb" -name "${1//[-_]/[-_]}.ko*" -print -quit)
  case $source in
    '') return ;;
    *.xz) busybox xzcat "$source" >"$target" ;;
    *) cp "$source" "$target" ;;
  esac
  for dependency in $(tr '\0' '\n' <"$target" | sed -n '/^depends=/{s///;s/,/ /g;p}'); do
    add_module "$dependency"
  done
  echo "$1" >>"$work/stage/modules/order"
}

# unpack_kernel BZIMAGE OUTPUT: extracts the ELF kernel, since decompressing it
# under emulation takes longer than the boot. Falls back to a plain copy.
unpack_kernel() {
  local sectors offset length
  sectors=$(od -An -tu1 -j 497 -N 1 "$1")
  read -r offset length < <(od -An -tu4 -j 584 -N 8 "$1")
  # The payload ends with its uncompressed size in four bytes.
  dd if="$1" of="$work/payload" bs=1M iflag=skip_bytes,count_bytes status=none \
    skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4))
  { xz -dc "$work/payload" >"$2" || zstd -dc "$work/payload" >"$2"; } 2>/dev/null || cp "$1" "$2"
}

# Sets $kernel to a cache directory holding the kernel and the modules that the guest loads.
fetch_kernel() {
  # The second line is for CRIU.
  local modules=(virtio_pci virtio_console virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay autofs4
    nf_tables unix_diag tcp_diag)
  local wanted=${PSCHED_GUEST_KERNEL:-linux-image-amd64} package module
  package=$(LC_ALL=C apt-cache depends "$wanted" 2>/dev/null |
    awk '$1 == "Depends:" && $2 ~ /^linux-image-/ && !seen++ { print $2 }') || true
  package=${package:-$wanted}
  kernel=$cache/$package-$(cksum <<<"${modules[*]}" | cut -d' ' -f1)
  [[ -d $kernel ]] && return

  download "$work/deb" "$package"
  mkdir -p "$work/stage/modules"
  unpack_kernel "$work"/deb/boot/vmlinuz-* "$work/stage/image"
  for module in "${modules[@]}"; do add_module "$module"; done
  publish "$work/stage" "$kernel"
  rm -rf "$work/deb"
}

# pack_initramfs: from $work/initramfs, with the rest of its init script on standard input. By then
# the modules are loaded, swap is on, and $disk names the device of the drive `disk`, if any.
pack_initramfs() {
  local top=$work/initramfs
  mkdir -p "$top"/{bin,dev,proc,sys,host,guest}
  cp "$(command -v busybox)" "$top/guest/busybox"
  ln -s ../guest/busybox "$top/bin/sh"
  cp -r "$kernel/modules" "$top"
  cat /dev/fd/3 - >"$top/init" 3<<'END'
#!/bin/sh
set -e
/guest/busybox mount -t proc proc /proc
/guest/busybox --install -s /bin
export PATH=/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
while read -r module; do insmod "/modules/$module.ko"; done </modules/order
for device in $(ls /sys/block); do
  case $(cat "/sys/block/$device/serial") in
    swap) mkswap "/dev/$device" >/dev/null && swapon "/dev/$device" ;;
    disk) disk=/dev/$device ;;
  esac
done
p9=trans=virtio,version=9p2000.L,msize=512000
END
  chmod +x "$top/init"
  (cd "$top" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"
}

# boot SECONDS SWAP_MB STOCK [QEMU OPTION]...: relays the guest's ports `out` and `err`, and returns
# once it has stopped. What it wrote to the port `status` is then in $work/status.
boot() {
  local limit=$1 swap=$2 stock=$3 dir=${work//,/,,} cpu=max,vendor=GenuineIntel,la57=off port status=0
  local cmdline='console=ttyS0 quiet panic=-1 mitigations=off '${cgroup_options-cgroup_no_v1=all}
  # Each store to a page that once held code makes QEMU search that page's translations. Debian's
  # kernel clears every page that it allocates, and with ERMS does so a byte at a time, so a large
  # allocation keeps a CPU in the kernel for long enough to count as a soft lockup.
  if ((!stock)); then
    cpu+=,erms=off,fsrm=off
    cmdline+=' init_on_alloc=0'
  fi
  local args=(
    -nodefaults -no-user-config -display none -no-reboot -nic none
    -machine q35 -accel 'tcg,thread=multi' -cpu "$cpu"
    -kernel "$kernel/image" -initrd "$work/initrd" -append "$cmdline"
    -serial "file:$work/console" -device virtio-serial-pci
    -virtfs "local,path=/,mount_tag=root,readonly=on,$share_options"
  )
  for port in out err status; do
    args+=(-chardev "file,id=$port,path=$dir/$port" -device "virtserialport,chardev=$port,name=$port")
    : >"$work/$port"
  done
  if ((swap > 0)); then
    truncate -s "${swap}M" "$work/swap"
    args+=(-drive "id=swap,file=$dir/swap,$drive_options" -device 'virtio-blk-pci,drive=swap,serial=swap')
  fi

  : >"$work/console"
  timeout -k 5 "$limit" qemu-system-x86_64 "${args[@]}" "${@:4}" </dev/null 2>"$work/qemu.log" &
  qemu=$!
  tail -c +1 -s 0.1 -f --pid "$qemu" "$work/out" &
  tail -c +1 -s 0.1 -f --pid "$qemu" "$work/err" >&2 &
  wait "$qemu" || status=$?
  qemu=
  wait

  if [[ -s $work/status ]]; then
    # A stall explains a missed deadline, and is worth knowing of even if the command succeeded.
    sed -n "s/.*\(soft lockup\|detected stall\).*/$me: the kernel said: &/p" "$work/console" >&2
    return
  fi
  tail -q -n 30 "$work/qemu.log" "$work/console" >&2
  if ((status == 124)); then
    echo "$me: timed out after $limit s" >&2
    exit 124
  fi
  die "the guest stopped before its work was done"
}
