//! The books. The cluster has one, so invoice numbers have no gaps and no repeats.

use serde::{Deserialize, Serialize};
use trapline::{Active, Entity, Handled, Never, Reply};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Billing {
    invoices: u64,
    cents: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Books this many cents, and answers with the invoice's number.
    Charge(u64, Reply<u64>),
    Totals(Reply<Billing>),
}

impl Entity for Billing {
    const NAME: &str = "billing";
    type Call = Request;
    type Cast = Never;

    async fn handle_call(books: &mut Active<Self>, request: Request) -> Handled {
        match request {
            Request::Charge(cents, reply) => {
                books.invoices += 1;
                books.cents += cents;
                reply.send(books.invoices).await;
            }
            Request::Totals(reply) => reply.send(books.clone()).await,
        }
        Ok(())
    }
}
