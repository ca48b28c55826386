//! Takes up renewed certificates while a node runs, and warns before those in use expire.
//!
//! The files are read when a socket needs them, so an idle node does no work for this.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::Tls;

/// Keeps a flood of sockets from having the files read without pause.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How long before an expiry the warnings begin.
const NOTICE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const WARN_EVERY: Duration = Duration::from_secs(24 * 60 * 60);

type Load = dyn Fn() -> Result<Tls, String> + Send + Sync;

pub(super) struct Renewal {
    load: Arc<Load>,
    state: Mutex<State>,
}

struct State {
    current: Tls,
    read_at: Option<Instant>,
    /// Why the files were last found unusable, so that each fault is logged once.
    fault: Option<String>,
}

impl Tls {
    /// Has new sockets use whatever `load` gives by then. While that fails, the last that it gave stays.
    pub fn renewed_by(
        self,
        load: impl Fn() -> Result<Self, String> + Send + Sync + 'static,
    ) -> Self {
        let state = Mutex::new(State { current: self.clone(), read_at: None, fault: None });
        Self { renewal: Some(Arc::new(Renewal { load: Arc::new(load), state })), ..self }
    }

    /// What a new socket is to use.
    pub(super) async fn current(&self) -> Self {
        let Some(renewal) = &self.renewal else { return self.clone() };
        let mut state = renewal.state.lock().await;
        if state.read_at.is_none_or(|at| at.elapsed() >= FRESH_FOR) {
            state.read_at = Some(Instant::now());
            let load = renewal.load.clone();
            if let Ok(loaded) = spawn_blocking(move || load()).await {
                state.take(loaded);
            }
        }
        state.current.clone()
    }

    /// Warns at once if an expiry is near, and gives the task that goes on doing so.
    pub(crate) fn watch_expiry(self) -> impl Future<Output = ()> {
        self.warn_of_expiry();
        async move {
            loop {
                sleep(WARN_EVERY).await;
                self.current().await.warn_of_expiry();
            }
        }
    }

    fn warn_of_expiry(&self) {
        if self.expires_within(NOTICE) {
            match self.authorities.check(&self.own.cert, super::time_in(NOTICE)) {
                Ok(()) => warn!("the certificate in tls_cert_file expires within 30 days"),
                Err(_) => warn!("the certificate's CA in tls_ca_file expires within 30 days"),
            }
        }
    }
}

impl State {
    fn take(&mut self, loaded: Result<Tls, String>) {
        match loaded {
            Ok(new) => {
                let old = &self.current;
                if new.own.cert != old.own.cert
                    || new.authorities.certificates().ne(old.authorities.certificates())
                {
                    info!("took up the changed TLS files");
                    new.warn_of_expiry();
                }
                (self.current, self.fault) = (new, None);
            }
            Err(error) if self.fault.as_ref() == Some(&error) => {}
            Err(error) => {
                warn!(%error, "the TLS files can't be used, so the earlier ones stay in use");
                self.fault = Some(error);
            }
        }
    }
}
