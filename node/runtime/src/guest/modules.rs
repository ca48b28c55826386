//! Giving a node's interpreter modules, and asking what it has.

use trapline_term::{Atom, Pid};

use super::interpreter;
use crate::function::Export;
use crate::{Node, SpawnError};

/// The content of a `.beam` file.
#[derive(Debug)]
pub struct ModuleFile {
    /// What errors and `code:which` call it. It may be empty.
    pub name: String,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

/// Why a module was not loaded.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct LoadError {
    message: String,
    users: Vec<Pid>,
}

impl LoadError {
    #[doc(hidden)]
    pub fn new(message: String, users: Vec<Pid>) -> Self {
        Self { message, users }
    }

    /// The processes that run the module's old version, if that is why.
    pub fn users(&self) -> &[Pid] {
        &self.users
    }
}

impl Node {
    /// Loads the content of a `.beam` file, and returns its module's name.
    ///
    /// It becomes the module's current version, once its `on_load` function, if it has one, has
    /// returned `ok`. The version before becomes old. If processes still run an even older one,
    /// this fails and [names them](LoadError::users).
    ///
    /// Loaded code is trusted: it can do whatever the node can.
    pub async fn load_module(&self, beam: impl Into<Vec<u8>>) -> Result<Atom, LoadError> {
        let file = ModuleFile { name: String::new(), bytes: beam.into() };
        load_modules(self, vec![file], false).await.map(|names| names[0])
    }
}

/// Loads modules together. With `purge` this kills the processes that are in the way.
pub async fn load_modules(
    node: &Node,
    files: Vec<ModuleFile>,
    purge: bool,
) -> Result<Vec<Atom>, LoadError> {
    let none = "the node runs no bytecode: it was built without the feature `beam`";
    let interpreter = interpreter(node).ok_or_else(|| LoadError::new(none.into(), Vec::new()))?;
    interpreter.load(node.clone(), files, purge).await
}

/// Loads a function's module, and fails if a process that was started for it would only exit with
/// `undef`. A module that has only Rust functions is left for the spawn to refuse.
pub async fn expect_function(
    node: &Node,
    module: &str,
    function: &str,
    arity: usize,
) -> Result<(), SpawnError> {
    let mut names = inventory::iter::<Export>().map(|export| export.name);
    let is_rust =
        names.any(|it| (it.module(), it.function, it.arity as usize) == (module, function, arity));
    let Some(interpreter) = interpreter(node).filter(|_| !is_rust) else { return Ok(()) };
    let lack = interpreter.lack(node.clone(), module.into(), function.into(), arity).await;
    lack.map_or(Ok(()), |lack| Err(SpawnError::Undefined(lack)))
}
