//! A node that runs as `erl`. It starts without a name, and `net_kernel` gives it one.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use trapline_beam::{Connections, Join, Membership};
use trapline_dist::{Listener, erlang};
use trapline_runtime::internal::trapline::core;
use trapline_term::rename_node;

use super::NodeBuilder;
use crate::{Cookie, Node, NodeName, cookie};

/// How long OTP gives a connection to come up.
const NET_SETUPTIME: Duration = Duration::from_secs(7);

impl NodeBuilder {
    /// These settings without those that the command line of `erl` has its own way to give.
    pub(crate) fn for_emulator(mut self) -> Self {
        (self.name, self.listen, self.erlang.is_on) = (None, None, false);
        self.seeds.clear();
        self.settings.connect_timeout = self.settings.connect_timeout.max(NET_SETUPTIME);
        self.path(Vec::<String>::new())
    }

    pub(crate) fn into_join(self) -> Join {
        Box::new(move |node, connections| {
            let (builder, tokio) = (self.clone(), core(&node).tokio.clone());
            let joining = async move {
                builder.join(&node, connections).await.map_err(|error| {
                    rename(&node, NodeName::NONE);
                    error.to_string()
                })
            };
            Box::pin(async move { tokio.spawn(joining).await.map_err(|error| error.to_string())? })
        })
    }

    async fn join(
        &self,
        node: &Node,
        asked: Connections,
    ) -> Result<Membership, Box<dyn Error + Send + Sync>> {
        let cookie = match asked.cookie {
            Some(cookie) => Cookie::new(cookie),
            None => cookie::of_erl(self.erlang.cookie_file.as_deref())?,
        };
        let mut config = self.erlang_config(Some(cookie))?;
        (config.is_visible, config.net_ticktime) = (asked.is_visible, asked.ticktime);
        (config.epmd.is_started, config.epmd.node_port) = (asked.starts_epmd, asked.fixed_port);
        config.tls = asked.tls;
        let listen = |(interface, ports): (_, std::ops::RangeInclusive<u16>)| {
            let bind = |port| Listener::bind(SocketAddr::new(interface, port));
            let first = bind(*ports.start());
            ports.skip(1).fold(first, |bound, port| bound.or_else(|_| bind(port)))
        };
        let listener = asked.listen.map(listen).transpose()?;
        // A release may have no home to keep Trapline's own cookie in, and runs without admin clients.
        let own =
            self.network_config(self.cookie.read_or_make().unwrap_or_else(|_| Cookie::generate()))?;
        rename(node, asked.name);
        self.describe(node);
        let (endpoint, node) = (erlang::join(node, listener, own, config).await?, node.clone());
        Ok(Box::pin(async move {
            erlang::leave(endpoint).await;
            rename(&node, NodeName::NONE);
            if let Some(server) = node.whereis("net_kernel") {
                node.kill(server).await;
            }
        }))
    }
}

fn rename(node: &Node, name: NodeName) {
    rename_node(core(node).creation(), name.atom());
}
