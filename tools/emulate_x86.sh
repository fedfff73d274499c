#!/usr/bin/env bash
# Runs a program on an emulated Tiger Lake CPU, which has AVX-512 and VNNI, and passes on its output
# and exit status. qemu has neither, so this boots Debian's Linux kernel in Bochs. The machine holds
# only the program and its libraries, and has no network. A second of work takes minutes.
#
#   tools/setup.sh bochs
#   tools/emulate_x86.sh build/dev/bin/kernel_test --gtest_filter='*/linear'
set -euo pipefail

if (($# == 0)) || [[ ! -x $1 ]]; then
  echo "Usage: $0 PROGRAM [ARGUMENT...]" >&2
  exit 2
fi

kernel=${XDG_CACHE_HOME:-$HOME/.cache}/rushlight/vmlinuz
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT

# Unpacks the package without installing it, which would change how this machine boots.
fetch_kernel() {
  local package
  package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
  echo "Fetching ${package:?expected Debian, with the package linux-image-cloud-amd64} for $kernel"
  (cd "$work" && apt-get download --quiet=2 "$package")
  dpkg-deb --fsys-tarfile "$work"/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$work/vmlinuz"
  install -D --mode=644 "$work/vmlinuz" "$kernel"
}

# The program's output goes to the second serial port, and its status to the third.
write_root() {
  local root=$work/root library
  install -D "$(command -v busybox)" "$root/busybox"
  install "$1" "$root/program"
  for library in $(ldd "$1" | grep --only-matching '/[^ ]*'); do
    install -D "$library" "$root/$library"
  done
  shift
  mkdir "$root"/{dev,proc,tmp}
  cat >"$root/init" <<EOF
#!/busybox sh
/busybox mount -t devtmpfs none /dev
/busybox mount -t proc none /proc
/busybox stty -F /dev/ttyS1 115200 raw
# Binding a symbol lazily would use XSAVEC, whose layout Bochs 2.7 gets wrong.
LD_BIND_NOW=1 /program ${*@Q} >/dev/ttyS1 2>&1
printf %d \$? >/dev/ttyS2
/busybox reboot -f
EOF
  chmod +x "$root/init"
  (cd "$root" && find . | cpio --quiet --create --format=newc)
}

write_disc() {
  local disc=$work/disc
  mkdir "$disc"
  write_root "$@" >"$disc/root"
  cp "$kernel" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$disc"
  # Linux trips over how Bochs 2.7 describes the features that are cleared here. A reboot or a panic
  # ends in a triple fault, which stops the emulator. The rest only shortens the boot.
  local options=(console=ttyS0,115200 quiet clearcpuid=xsaves,xsavec,pku,fsrm reboot=t panic=-1
    acpi=off pci=off nokaslr mitigations=off cryptomgr.notests init_on_alloc=0 audit=0)
  echo "default vmlinuz initrd=root ${options[*]}" >"$disc/isolinux.cfg"
  genisoimage -quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table "$disc"
}

[[ -f $kernel ]] || fetch_kernel
write_disc "$@" >"$work/disc.iso"
cd "$work"
cat >bochsrc <<EOF
cpu: model=tigerlake, ips=200000000, reset_on_triple_fault=0
memory: guest=512, host=512
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
display_library: term
sound: driver=dummy
speaker: enabled=0
panic: action=fatal
log: log
EOF
# Debian's build starts in its debugger.
printf 'continue\nquit\n' >commands
touch console output status
TERM=dumb bochs -q -f bochsrc -rc commands </dev/null >screen 2>&1 &
emulator=$!
trap 'kill -KILL $emulator 2>/dev/null || true; rm -rf "$work"' EXIT
tail --follow --lines=+1 --pid=$emulator output &
wait

if [[ ! -s status ]]; then
  echo "The emulated machine stopped before the program ended:" >&2
  tail --lines=20 screen log console >&2
  exit 1
fi
exit "$(<status)"
