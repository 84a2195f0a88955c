package known

import (
	"strings"

	"github.com/pystackx/pystackx/report"
)

// A Launcher names the environment variables in which a job's launcher gives a process its rank, and the number of ranks.
type Launcher struct{ Rank, Size string }

// Launchers has the innermost first: torchrun may run under mpiexec, and either under Slurm.
func Launchers() []Launcher {
	return []Launcher{
		{"RANK", "WORLD_SIZE"}, {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMI_RANK", "PMI_SIZE"},
		{"PMIX_RANK", "SLURM_NTASKS"}, {"SLURM_PROCID", "SLURM_NTASKS"},
	}
}

var (
	collectiveFiles     = pattern{suffixes: []string{"/torch/distributed/distributed_c10d.py"}, substrings: []string{"/horovod/"}}
	collectiveLibraries = pattern{exact: []string{"libmpi", "libmpich", "libnccl", "libgloo"}}
)

// IsCollective reports whether a site is where a rank waits for others. MPI and NCCL do so by spinning.
func IsCollective(site *report.Site) bool {
	if site.Kind == report.Python {
		return collectiveFiles.matches(site.File)
	}
	inLibrary := strings.Contains(site.Module, "/lib") && collectiveLibraries.matches(stemOf(site.Module))
	return inLibrary || strings.HasPrefix(site.Function, "c10d::")
}
