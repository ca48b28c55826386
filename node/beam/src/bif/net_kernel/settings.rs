//! What the command line and the keys of the application `kernel` say of the distribution.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use trapline_term::{Atom, Term, atom};

use crate::services::Applier;

pub(super) struct Settings(pub(super) Applier);

impl Settings {
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        module: Atom,
        function: Atom,
        args: &[Atom],
    ) -> Option<T> {
        let args = Term::list(args.iter().map(|&arg| arg.into()));
        self.0.call(module, function, args).await.ok()?.to().ok()
    }

    /// The words after each use of a flag.
    pub(super) async fn flag(&self, name: Atom) -> Vec<Vec<String>> {
        let found: Option<(Atom, Vec<Vec<Vec<u32>>>)> =
            self.call(atom!("init"), atom!("get_argument"), &[name]).await;
        let uses = found.map(|(_, uses)| uses).unwrap_or_default();
        uses.into_iter().map(|words| words.into_iter().map(text).collect()).collect()
    }

    pub(super) async fn first_word(&self, flag: Atom) -> Option<String> {
        self.flag(flag).await.into_iter().next()?.into_iter().next()
    }

    pub(super) async fn is_off(&self, flag: Atom) -> bool {
        self.first_word(flag).await.is_some_and(|word| word == "false")
    }

    pub(super) async fn key<T: DeserializeOwned>(&self, name: Atom) -> Option<T> {
        let args = [atom!("kernel"), name];
        let (_, value): (Atom, T) =
            self.call(atom!("application"), atom!("get_env"), &args).await?;
        Some(value)
    }

    pub(super) async fn refuse_unsupported(&self) -> Result<(), String> {
        let key = async |name| self.key::<Atom>(name).await.map(|value| value.to_string());
        let chosen = [
            ("-epmd_module", self.first_word(atom!("epmd_module")).await, "erl_epmd"),
            ("-kernel epmd_module", key(atom!("epmd_module")).await, "erl_epmd"),
            ("-kernel dist_auto_connect", key(atom!("dist_auto_connect")).await, "true"),
        ];
        chosen.into_iter().try_for_each(|(setting, value, supported)| match value {
            Some(value) if value != supported => Err(format!("{setting} {value} is not supported")),
            _ => Ok(()),
        })
    }

    pub(super) async fn host(&self, is_long: bool) -> Result<String, String> {
        let short = self.call(atom!("inet_db"), atom!("gethostname"), &[]).await.map(text);
        let short = short.ok_or("this host has no name; give one after an @")?;
        if !is_long {
            return Ok(short);
        }
        let domain = self.call(atom!("inet_db"), atom!("res_option"), &[atom!("domain")]).await;
        let domain = domain.map(text).filter(|domain| !domain.is_empty());
        Ok(format!("{short}.{}", domain.ok_or("this host has no domain; give a host after an @")?))
    }

    pub(super) async fn fixed_port(&self) -> Option<u16> {
        let flag = self.first_word(atom!("erl_epmd_port")).await.and_then(|it| it.parse().ok());
        flag.or(self.key(atom!("erl_epmd_node_listen_port")).await).filter(|&port| port != 0)
    }

    pub(super) async fn listen(
        &self,
        is_ipv6: bool,
        fixed_port: Option<u16>,
    ) -> Result<(IpAddr, RangeInclusive<u16>), String> {
        let interface = match (self.key::<Term>(atom!("inet_dist_use_interface")).await, is_ipv6) {
            (None, false) => Ok(Ipv4Addr::UNSPECIFIED.into()),
            (None, true) => Ok(Ipv6Addr::UNSPECIFIED.into()),
            (Some(it), false) if it.as_atom() == Some(atom!("loopback")) => {
                Ok(Ipv4Addr::LOCALHOST.into())
            }
            (Some(it), true) if it.as_atom() == Some(atom!("loopback")) => {
                Ok(Ipv6Addr::LOCALHOST.into())
            }
            (Some(it), false) => it.to::<(u8, u8, u8, u8)>().map(|it| <[u8; 4]>::from(it).into()),
            (Some(it), true) => it
                .to::<(u16, u16, u16, u16, u16, u16, u16, u16)>()
                .map(|it| <[u16; 8]>::from(it).into()),
        };
        let interface: IpAddr =
            interface.or(Err("inet_dist_use_interface is no address of the protocol's family"))?;
        let first = fixed_port.or(self.key(atom!("inet_dist_listen_min")).await).unwrap_or(0);
        let last = fixed_port.or(self.key(atom!("inet_dist_listen_max")).await).unwrap_or(first);
        Ok((interface, first..=last))
    }
}

fn text(characters: Vec<u32>) -> String {
    characters.into_iter().filter_map(char::from_u32).collect()
}
