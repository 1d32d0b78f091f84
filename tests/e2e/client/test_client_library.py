"""The installed client library: programs are built against a copy outside the checkout."""

import os
import signal
import subprocess

import pytest

from harness import BUILD, SOURCE

RESERVE_AND_RELEASE = r"""
#include <psched/client.h>
#include <iostream>
namespace api = psched::api;

int main(int, char** argv) {
  api::Client client;
  const api::ResId id = client.reserve({argv[1], "5.sdb", 2});
  client.confirm(id, std::stoi(argv[2]));
  std::cout << client.machine().reservations.at(0).job << '\n';
  client.release(id);
  std::cout << client.machine().reservations.size() << '\n';
  std::cout << client.follow().next(std::chrono::milliseconds(5)).has_value() << '\n';
  try {
    client.signal(404, 0);
  } catch (const api::Error& error) {
    std::cout << (error.cause() == api::Error::Cause::unknown) << '\n';
  }
  try {
    api::Client("/nonexistent").machine();
  } catch (const api::Error& error) {
    std::cout << (error.cause() == api::Error::Cause::no_daemon) << '\n';
  }
}
"""


def output_of(*argv, **options):
    result = subprocess.run(argv, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD / "psched/client", "--prefix", prefix)
    return prefix


@pytest.fixture
def four_nodes(make_daemon):
    return make_daemon(machine=SOURCE / "tests/fixtures/four-nodes.xml")


def test_the_example_builds_with_cmake_and_clears_a_node(prefix, tmp_path, four_nodes):
    output_of("cmake", "-G", "Ninja", "-S", prefix / "share/doc/psched/examples/client",
              "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    there, elsewhere = (four_nodes.launch("-L", nid, "sleep", 60) for nid in (1, 2))
    four_nodes.pids(there.apid)

    said = four_nodes.run(tmp_path / "clear_node", 1, "nobody").stdout
    assert said.endswith(f"\napplication {there.apid} ended\n")
    assert there.finish(check=False).returncode == 128 + signal.SIGTERM
    assert elsewhere.poll() is None
    assert [(each["user"], each["nodes"]) for each in four_nodes.view()["bookings"]] == [
        ("nobody", [1])]


def test_a_program_builds_with_pkg_config_and_tells_errors_apart(prefix, tmp_path, four_nodes):
    (package,) = prefix.rglob("psched.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", "psched",
                      env={**os.environ, "PKG_CONFIG_PATH": str(package.parent)}).split()
    output_of("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "program",
              "-xc++", "-", *flags, input=RESERVE_AND_RELEASE)
    said = four_nodes.run(tmp_path / "program", "nobody", os.getsid(0),
                          env={"LD_LIBRARY_PATH": package.parent.parent}).stdout
    assert said.split() == ["5.sdb", "0", "0", "1", "1"]


def test_only_the_public_names_are_exported(prefix):
    (library,) = prefix.rglob("libpsched.so")
    names = output_of("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    assert [name for name in names if "psched::api::" not in name and " A " not in name] == []
