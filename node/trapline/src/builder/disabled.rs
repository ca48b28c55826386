//! What stands in for each cargo feature that is off. Every setting exists in every build, so one
//! that needs a missing feature is reported when the node starts.

#[cfg(not(feature = "beam"))]
impl super::Bytecode {
    pub(super) fn start(&self, _: &crate::Node) {
        if *self != Self::default() {
            tracing::warn!("this binary runs no bytecode: it was built without the feature `beam`");
        }
    }
}

#[cfg(not(feature = "erlang"))]
impl super::NodeBuilder {
    pub(super) async fn start_erlang(
        &self,
        _: &crate::Node,
        _: std::sync::Arc<trapline_dist::Endpoint>,
        _: std::net::IpAddr,
    ) -> Result<(), super::StartError> {
        let expected = "off in a binary that was built without the feature `erlang`";
        Err(super::StartError::Setting { setting: "erlang", expected })
    }
}

#[cfg(not(feature = "tls"))]
impl super::TlsFiles {
    pub(super) fn load(&self) -> Result<Option<trapline_dist::Tls>, super::StartError> {
        let expected = "left out in a binary that was built without the feature `tls`";
        super::require(*self == Self::default(), "tls_*_file", expected).map(|()| None)
    }
}

#[cfg(not(feature = "metrics"))]
pub(super) enum Exporter {}

#[cfg(not(feature = "metrics"))]
impl Exporter {
    pub(super) fn bind(_: &str) -> Result<Self, super::StartError> {
        let expected = "left out in a binary that was built without the feature `metrics`";
        Err(super::StartError::Setting { setting: "metrics", expected })
    }

    pub(super) fn serve(self, _: &crate::Node) {
        match self {}
    }
}
