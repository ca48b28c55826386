//! What the command line and Rust code ask of the loader.

use trapline_builtins::blocking;
use trapline_builtins::functions::ModuleFile;
use trapline_runtime as runtime;
use trapline_term::{Atom, Binary, atom, atom_from_peer};

use super::purge::Purge;
use super::{Failures, Loader, Policy, Source};
use crate::error::LoadError;
use crate::vm::HOW_TO_FIND_OTP;

/// A file's name and its bytes.
type File = (String, Binary);

impl Loader {
    /// Loads all of the files or none. Those with an `on_load` function follow, one at a time.
    pub(crate) async fn load_files(
        &self,
        files: Vec<ModuleFile>,
        purge: Purge,
    ) -> Result<Vec<Atom>, runtime::LoadError> {
        let files: Vec<File> = files.into_iter().map(|it| (it.name, it.bytes.into())).collect();
        let explain = |mut failures: Failures| {
            failures.sort_by_key(is_for_on_load);
            let (at, why) = failures.swap_remove(0);
            refusal(&files[at].0, why)
        };
        let mut together: Vec<_> = (0..files.len()).collect();
        let alone = match self.load_some(&files, &together, purge).await {
            Err(failures) if failures.iter().all(is_for_on_load) => failures,
            outcome => return outcome.map_err(explain),
        };
        together.retain(|at| alone.iter().all(|(other, _)| other != at));
        let mut names = self.load_some(&files, &together, purge).await.map_err(explain)?;
        for (at, _) in alone {
            names.insert(at, self.load_some(&files, &[at], purge).await.map_err(explain)?[0]);
        }
        Ok(names)
    }

    async fn load_some(
        &self,
        files: &[File],
        places: &[usize],
        purge: Purge,
    ) -> Result<Vec<Atom>, Failures> {
        let sources: Vec<_> =
            places.iter().map(|&at| Source::given(&files[at].0, files[at].1.clone())).collect();
        let policy = Policy { purge: Some(purge), ..Policy::default() };
        let loaded = self.load_all(sources, policy, places.len() == 1).await;
        loaded.map_err(|failures| failures.into_iter().map(|(at, why)| (places[at], why)).collect())
    }

    /// Explains why a function can't be called, or gives `None` if it can. A module that has only
    /// Rust functions is left for the spawn to refuse.
    pub(crate) async fn lack(
        &self,
        module: String,
        function: &str,
        arity: usize,
    ) -> Option<String> {
        let (beam, name) = (self.beam.clone(), module.clone());
        let (is_there, has_otp) =
            blocking(move || (beam.code.may_have_module(&name), beam.code.path.has_otp())).await;
        let wanted = format!("{module:.255}:{function:.255}/{arity}");
        // The name of a module that does not exist must not become an atom.
        if !is_there {
            return (!has_rust_functions(&module)).then(|| without_file(&wanted, has_otp));
        }
        let (module, code) = (atom_from_peer(&module).ok()?, &self.beam.code);
        let loaded = self.ensure_loaded(module).await;
        let has = |function, arity: usize| code.has_function(module, function, arity);
        let known = Atom::existing(function);
        if known.is_some_and(|it| has(it, arity)) || has(atom!("$handle_undefined_function"), 2) {
            return None;
        }
        let other = known.and_then(|function| (0..=u8::MAX).find(|&it| has(function, it.into())));
        Some(match (loaded, other) {
            (_, Some(other)) => {
                format!("{wanted}, but there is {}:{function}/{other}", module.as_str())
            }
            (Err(LoadError::NotFound(_)), None) if !code.is_loaded(module) => {
                return (!has_rust_functions(module.as_str()))
                    .then(|| without_file(&wanted, has_otp));
            }
            (Err(LoadError::NotFound(_)), None) if !has_otp => without_file(&wanted, has_otp),
            (Ok(_) | Err(LoadError::NotFound(_)), None) => wanted,
            (Err(why), None) => format!("{wanted}: {why}"),
        })
    }
}

fn has_rust_functions(module: &str) -> bool {
    trapline_builtins::functions::ProcessFunction::all().any(|it| it.name.module() == module)
}

fn without_file(function: &str, has_otp: bool) -> String {
    let advice = match has_otp {
        true => "; if it is Erlang code, start the node with its folder as --path".to_owned(),
        false => {
            format!(", and OTP's libraries are missing; if it is one of theirs, {HOW_TO_FIND_OTP}")
        }
    };
    format!("{function}: its module has no file here{advice}")
}

fn is_for_on_load((_, why): &(usize, LoadError)) -> bool {
    matches!(why, LoadError::OnLoadNotAllowed(_))
}

fn refusal(file: &str, why: LoadError) -> runtime::LoadError {
    let what = if file.is_empty() { "the module".to_owned() } else { format!("{file:?}") };
    let message = format!("cannot load {what}: {why}");
    let users = if let LoadError::InUse(_, users) = why { users } else { Vec::new() };
    runtime::LoadError::new(message, users)
}
