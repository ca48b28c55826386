//! How a node reaches the crates that find functions and modules by name.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use trapline_term::{Atom, Term};
use trapline_types::{
    Arguments, CallError, LoadError, Mfa, SpawnError, SpawnOptions, SpawnRefusal, encode_arguments,
    mfa_parts,
};

use crate::Node;
use crate::process::Start;
use crate::remote::Peer;
use crate::signal::{Payload, SpawnRequest, encoded};

type Boxed<T, E> = BoxFuture<'static, Result<T, E>>;

/// A node's [extension](crate::process::Core::extension), which those crates fill in at start.
#[derive(Default)]
#[expect(clippy::type_complexity, reason = "each type is used once")]
pub struct ByNameHooks {
    /// Finds the function that a request names, and decodes its arguments.
    pub prepare: OnceLock<fn(&Node, SpawnRequest) -> Result<(Start, SpawnOptions), SpawnRefusal>>,
    /// Applies a function on an Erlang node, which takes no request for a result.
    pub apply_on_erlang: OnceLock<fn(Node, Arc<Peer>, EncodedCall) -> Boxed<Term, CallError>>,
    /// Does the work of [`Node::load_module`].
    pub load_module: OnceLock<fn(Node, Vec<u8>) -> Boxed<Atom, LoadError>>,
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
        let load = self.core.extension::<ByNameHooks>().load_module.get().copied();
        let load = load.ok_or_else(|| LoadError::new("the node has stopped".into(), Vec::new()))?;
        load(self.clone(), beam.into()).await
    }
}

/// A call by name, with its arguments encoded.
pub struct EncodedCall {
    /// The module, the function and the arity.
    pub name: (String, String, u32),
    /// The list of arguments.
    pub args: Payload,
    /// Drops the original arguments once `args` is committed. If it is dropped instead, it fails the
    /// calls whose replies are among them.
    pub commit: Box<dyn FnOnce() + Send>,
}

impl EncodedCall {
    /// Encodes the arguments of `mfa`.
    pub fn new<M, A: Arguments + Send + 'static, R>(
        node: &Node,
        mfa: Mfa<M, A, R>,
    ) -> Result<Self, SpawnError> {
        let (module, function, originals) = mfa_parts(mfa);
        let encode = || Ok((encode_arguments(&originals, node.core.limits())?, Default::default()));
        let args = Payload::encode(encode).map_err(SpawnError::Unsendable)?;
        let (name, calls) = ((module, function, originals.arity()), args.calls.clone());
        Ok(Self { name, args, commit: Box::new(|| encoded::discard(originals, calls)) })
    }
}
