package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
)

// checkOutputs runs before every command. It refuses an output flag that would destroy
// something: a file that the command reads, another of its outputs, or a bank's file.
//
// A command needs no code for this. Its outputs are its flags of type outputPath. Its inputs
// are its arguments, and the flags whose usage calls their value a `file` or a `plan`.
func checkOutputs(cmd *cobra.Command, args []string) error {
	var outputs []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if isOutput(flag) && flag.Value.String() != "" {
			outputs = append(outputs, flag)
		}
	})
	for i, output := range outputs {
		for _, other := range outputs[:i] {
			if sameTarget(output.Value.String(), other.Value.String()) {
				return usagef("--%s and --%s both name %s", other.Name, output.Name, output.Value)
			}
		}
		if err := checkOutput(cmd, output, args); err != nil {
			return err
		}
	}
	return nil
}

func isOutput(flag *pflag.Flag) bool {
	switch flag.Value.(type) {
	case *outputPath, resultPath:
		return true
	}
	return false
}

func checkOutput(cmd *cobra.Command, output *pflag.Flag, args []string) error {
	target, isPlan := output.Value.String(), writesPlan(cmd, output)
	info, err := os.Stat(target)
	if err == nil && !info.Mode().IsRegular() {
		return nil // writing to a device or a pipe replaces nothing
	}
	if inBankFolder(cmd, resolve(target)) {
		return usagef("--%s names %s, which is in a bank's folder; write it elsewhere", output.Name, target)
	}
	for _, input := range inputsOf(cmd, args, isPlan) {
		files, _ := format.Files(input) // reading them reports any fault
		if slices.ContainsFunc(files, func(file string) bool { return sameFile(file, target) }) || input == text.Stdin && isStdin(info) {
			return usagef("--%s would replace %s, which is an input", output.Name, target)
		}
		for _, path := range []string{target, resolve(target)} {
			if !isPlan && format.Listed(path) && sameFile(input, filepath.Dir(path)) {
				return usagef("--%s names %s, which the next run would read as a part of %s; write it elsewhere", output.Name, target, input)
			}
		}
	}
	return nil
}

// writesPlan reports whether an output gets a plan that berth can read back. Such a plan
// may replace the --from plan, and may lie in a problem's folder, where it is passed over.
func writesPlan(cmd *cobra.Command, output *pflag.Flag) bool {
	if syntax := cmd.Flag("format"); syntax != nil && syntax.Value.String() == "table" {
		return false
	}
	return output.Name == "output" && slices.Contains([]string{"place", "market", "server", "agent"}, cmd.Name())
}

// inputsOf lists the files and folders that a command reads.
func inputsOf(cmd *cobra.Command, args []string, exceptFrom bool) (inputs []string) {
	if dash := cmd.ArgsLenAtDash(); dash > 0 {
		args = args[:dash] // the rest are another program's
	}
	if !strings.Contains(cmd.Use, "NAME") {
		inputs = slices.Clone(args)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		kind, _ := pflag.UnquoteUsage(flag)
		switch list, isList := flag.Value.(pflag.SliceValue); {
		case kind != "file" && kind != "plan", isOutput(flag), exceptFrom && flag.Name == "from":
		case isList:
			inputs = append(inputs, list.GetSlice()...)
		case flag.Value.String() != "":
			inputs = append(inputs, flag.Value.String())
		case flag.Name == "kubeconfig":
			inputs = append(inputs, clientcmd.NewDefaultClientConfigLoadingRules().GetLoadingPrecedence()...)
		}
	})
	return inputs
}

// inBankFolder reports whether a path lies beside a bank's ledger, or where that is about to be.
func inBankFolder(cmd *cobra.Command, path string) bool {
	const ledger, credentials = "ledger.db", "bank.creds"
	folder := filepath.Dir(path)
	if strings.HasPrefix(cmd.CommandPath(), "berth bank") && sameFile(cmd.Flag("dir").Value.String(), folder) {
		return true
	}
	// A bank that has never run has no credentials yet, and another program may call its file ledger.db.
	return isRegular(filepath.Join(folder, ledger)) && (isRegular(filepath.Join(folder, credentials)) || strings.HasPrefix(filepath.Base(path), ledger))
}

// resolve follows the symbolic links in a path, if the file exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// sameTarget reports whether writing to two paths, which need not exist, replaces one file.
func sameTarget(a, b string) bool {
	if _, err := os.Stat(a); err == nil {
		return isRegular(a) && sameFile(a, b)
	}
	return filepath.Base(a) == filepath.Base(b) && sameFile(filepath.Dir(a), filepath.Dir(b))
}

func isStdin(file os.FileInfo) bool {
	stdin, err := os.Stdin.Stat()
	return err == nil && file != nil && os.SameFile(stdin, file)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
