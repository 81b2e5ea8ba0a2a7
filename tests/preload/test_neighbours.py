"""The drop-in beside stubs, profilers, other MPIs and processes that do not have it."""

import signal
import sys
from pathlib import Path

import pytest
from drop_in_programs import IS_SANITIZED, PLAIN_PROGRAM, build_fortran, counts

JOB_PROGRAM = PLAIN_PROGRAM.with_name("job_program")
REPORT = {"ALLFOLD_REPORT": "1"}

needs_plain_build = pytest.mark.skipif(IS_SANITIZED, reason="these programs are built without ASan")

STUBS = """
int MPI_Init(int* count, char*** words) { return 41; }
void mpi_allreduce_(int* in, int* out, int* count, int* type, int* op, int* comm, int* status) {
  *out = *in;
  *status = *comm;
}
"""

USER_OF_STUBS = """
int MPI_Init();
void mpi_allreduce_();
int main(void) {
  int in = 7, out = 0, other = 3, status = 0;
  mpi_allreduce_(&in, &out, &other, &other, &other, &other, &status);
  return MPI_Init(0, 0) + out + status;
}
"""

WRAPPERS = {
    "MPI_Wait": "int MPI_Wait(MPI_Request* a, MPI_Status* b) { SAY; return PMPI_Wait(a, b); }",
    "MPI_Get": """int MPI_Get(void* a, int b, MPI_Datatype c, int d, MPI_Aint e, int f,
        MPI_Datatype g, MPI_Win h) { SAY; return PMPI_Get(a, b, c, d, e, f, g, h); }""",
    "MPI_Init": "int MPI_Init(int* a, char*** b) { SAY; return PMPI_Init(a, b); }",
}


@pytest.fixture
def build(allfold, launcher):
    def compile_text(compiler, text, output, *options):
        Path("source.c").write_text(text)
        result = launcher.run(compiler, "-w", "source.c", "-o", output, *options)
        assert result.returncode == 0, result.stderr
        return Path(output).resolve()

    return compile_text


@needs_plain_build
def test_a_program_with_stubs_gets_its_own(allfold, build):
    stubs = build("cc", STUBS, "libstubs.so", "-shared", "-fPIC")
    assert allfold("run", build("cc", USER_OF_STUBS, "serial", stubs)).returncode == 51


@needs_plain_build
def test_stubs_in_a_private_library_do_not_hide_the_real_mpi(allfold, launcher, build):
    if launcher.family != "openmpi":
        pytest.skip("Debian builds mpi4py for Open MPI")
    stubs = build("cc", STUBS, "libstubs.so", "-shared", "-fPIC")
    user = build("cc", USER_OF_STUBS, "libuser.so", "-shared", "-fPIC", stubs)
    script = f"""
import ctypes, numpy
assert ctypes.CDLL("{user}").main() == 51
from mpi4py import MPI
MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, numpy.ones(1))
assert ctypes.CDLL("{user}").main() == 51
"""
    result = allfold("run", sys.executable, "-c", script, ranks=2, env=REPORT)
    assert counts(result) == {"MPI_Allreduce": (1, 0)}


@needs_plain_build
def test_a_child_gets_no_mpi_and_no_runtime_and_keeps_its_signals(allfold):
    maps = allfold("run", "cat", "/proc/self/maps").stdout
    assert not [name for name in ("libmpi", "libstdc++", "libucs") if name in maps]
    assert allfold("run", "sh", "-c", "kill -HUP $$; exit 0").returncode == -signal.SIGHUP


@needs_plain_build
def test_another_release_with_the_same_library_name_is_refused(allfold, launcher, build):
    name = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[launcher.family]
    text = """
int PMPI_Get_library_version(char* text, int* length) { return !strcpy(text, "Next MPI 9.1"); }
int PMPI_Init(int* count, char*** words) { return 0; }
int MPI_Init(int* count, char*** words) { return 0; }
"""
    library = build("cc", text, name, "-shared", "-fPIC", f"-Wl,-soname,{name}")
    text = "int main(void) { return MPI_Init(0, 0); }"
    result = allfold("run", build("cc", text, "user", library, f"-Wl,-rpath,{library.parent}"))
    assert result.returncode == 1
    assert f"this program uses Next MPI 9.1 ({library})" in result.stderr


@needs_plain_build
@pytest.mark.parametrize(
    ("function", "place"),
    [("MPI_Wait", "program"), ("MPI_Wait", "library"), ("MPI_Get", "program"),
     ("MPI_Get", "library"), ("MPI_Init", "program")],
)  # fmt: skip
def test_a_profiler_sees_its_calls_and_results_stay_right(
    allfold, launcher, build, function, place
):
    compiler = f"mpicc.{launcher.family}"
    wrapper = '#include <mpi.h>\n#define SAY puts("wrapped")\n' + WRAPPERS[function]
    source = Path(__file__).with_name("job_program.c")
    if place == "program":
        program = build(compiler, wrapper, "profiled", source)
    else:
        library = build(compiler, wrapper, "libprofiler.so", "-shared", "-fPIC")
        program = build(compiler, source.read_text(), "profiled", library)
    result = allfold("run", program, "sums", ranks=2, env=REPORT)
    assert counts(result)["MPI_Allreduce"] == ((0, 40) if function == "MPI_Init" else (40, 0))
    assert result.stdout.count("wrapped") == 2


def test_spawned_processes_get_the_programs_own_calls(allfold, launcher):
    if launcher.family != "openmpi":
        pytest.skip("Debian's MPICH cannot spawn")
    env = REPORT | {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    result = allfold("run", JOB_PROGRAM, "spawn", ranks=1, env=env)
    assert counts(result) == {"MPI_Allreduce": (0, 40), "MPI_Bcast": (0, 40)}
    assert "processes of another job" in result.stderr


def test_a_job_with_a_rank_that_lacks_the_drop_in_ends_with_a_message(allfold):
    command = "run", JOB_PROGRAM, "sums", ":", "-n", 1, JOB_PROGRAM, "sums"
    result = allfold(*command, ranks=1, env={"ALLFOLD_TIMEOUT": "1"})
    assert result.returncode != 0
    assert "Every rank must run under `allfold run`" in result.stderr


def test_a_job_over_tcp_ends_though_one_rank_finalizes_late(allfold):
    env = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo", "MPIR_CVAR_NOLOCAL": "1"}
    result = allfold("run", JOB_PROGRAM, "late", ranks=2, env=env | {"ALLFOLD_PRETEND_NODES": "1"})
    assert result.returncode == 0, result.stderr


def test_a_local_reduction_changes_no_error_handler(allfold):
    assert allfold("run", JOB_PROGRAM, "handler").returncode == 0


def test_array_sections_of_mpi_f08_may_differ_between_the_buffers(allfold, launcher):
    program = build_fortran(launcher, launcher.family, 3, ("fortran_sections.F90",))
    assert counts(allfold("run", program, ranks=2, env=REPORT))["MPI_Allreduce"] == (2, 0)
