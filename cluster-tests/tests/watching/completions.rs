//! Completions, in bash itself.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{Cluster, STOCK};

/// Does what bash does at a tab after the words in its arguments.
const TAB: &str = r#"
    source <("./$1" completions bash)
    [[ $(complete -p "$1") =~ -F\ ([^ ]+) ]] || exit 1
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    "${BASH_REMATCH[1]}" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
"#;

#[test]
fn bash_completes_commands_flags_and_values_under_the_programs_own_name() {
    let cluster = Cluster::of(STOCK);
    for program in ["trapline", "my-shop"] {
        symlink(STOCK, cluster.home().join(program)).unwrap();
        for (typed, offered) in [
            ("sta", "start status"),
            ("start --det", "--detach"),
            ("start --i", ""),
            ("top --int", "--interval"),
            ("ps a@db --sort ", "reductions queue memory"),
        ] {
            let mut bash = Command::new("bash");
            bash.args(["-c", TAB, "bash", program]).args(typed.split(' '));
            let output = bash.current_dir(cluster.home()).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            assert_eq!(
                String::from_utf8_lossy(&output.stdout).trim(),
                offered,
                "{program} {typed}"
            );
        }
    }
}

#[test]
fn every_shell_gets_a_script_for_the_programs_own_name() {
    let cluster = Cluster::of(STOCK);
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = cluster.ok(&["completions", shell]);
        assert!(script.contains("stock") && script.contains("interval"), "{shell}");
        assert!(!script.contains("i-am-the-daemon"), "{shell}");
    }
}
