//! A module of Erlang that lies beside the tests, and runs on both OTP and a node.

use std::path::Path;

use tempfile::TempDir;
use trapline_runtime::Node;
use trapline_term::Term;

use crate::support::{apply, node, on_otp};

pub(crate) struct Program {
    folder: TempDir,
    module: &'static str,
}

impl Program {
    /// `source` is a path from this folder, without its `.erl`. Without OTP this is `None`.
    pub(crate) fn compile(source: &'static str) -> Option<Self> {
        let (folder, module) = (tempfile::tempdir().unwrap(), source.rsplit('/').next().unwrap());
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/beam/{source}.erl"));
        std::fs::copy(source, folder.path().join(format!("{module}.erl"))).unwrap();
        let compile = format!("{{ok, _}} = compile:file({module}, [report, warnings_as_errors])");
        on_otp(folder.path(), &compile)?;
        Some(Self { folder, module })
    }

    pub(crate) fn on_otp(&self, expression: &str) -> Term {
        on_otp(self.folder.path(), expression).unwrap()
    }

    pub(crate) fn node(&self, collect_always: bool) -> Node {
        node(self.folder.path(), collect_always)
    }

    /// Each exported function without arguments must give what it gives on OTP, in a new process.
    pub(crate) async fn compare_each_function(&self) {
        let module = self.module;
        let results = self.on_otp(&format!(
            "[{{F, erpc:call(node(), {module}, F, [], 60000)}}
              || {{F, 0}} <- {module}:module_info(exports), F =/= module_info]"
        ));
        assert!(!results.is_nil());
        for collect_always in [false, true] {
            let node = self.node(collect_always);
            for result in results.as_list().unwrap() {
                let &[function, expected] = result.as_tuple().unwrap() else { panic!("{result}") };
                let function = function.as_atom().unwrap().as_str();
                let result = apply(&node, module, function, vec![]).await;
                assert_eq!(result, Ok(expected.to_term()), "{module}:{function}");
            }
        }
    }
}
