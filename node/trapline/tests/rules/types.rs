//! Messages whose two ends have different types, and types without serde.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use trapline::{CallError, Mfa, Process, Reply, SendFailure, SpawnError, Term, atom};

use crate::support::*;

mod old {
    use super::*;

    #[derive(Debug, Serialize, Deserialize)]
    pub(super) enum Shop {
        Retired(Reply<u32>),
        Price { item: String, count: u32, reply: Reply<u32> },
    }
}

mod new {
    use super::*;

    #[derive(Serialize, Deserialize)]
    enum Shop {
        Price {
            reply: Reply<u64>,
            #[serde(default)]
            discount: u64,
            count: u64,
        },
        Added,
    }

    #[trapline::process(name = "shop:start")]
    async fn renamed(p: Process<Shop>, unit_price: u64) {
        while let Shop::Price { reply, discount, count } = p.receive().await {
            reply.send(count * unit_price - discount).await;
        }
    }
}

async fn r4_two_builds_talk_by_name_and_a_call_of_no_known_type_fails_at_once(pair: Pair) {
    let start = Mfa::new("shop", "start", (5,)).typed::<old::Shop, ()>();
    let shop = pair.a.spawn_on(pair.b.name(), start).await.unwrap();
    let error = shop.call(old::Shop::Retired).await.unwrap_err();
    assert!(matches!(&error, CallError::Rejected(why) if why.contains("retired")), "{error}");
    assert!(!error.may_have_been_handled());

    let price = |reply| old::Shop::Price { item: "nail".into(), count: 3, reply };
    assert_eq!(shop.call(price).await, Ok(15));
    assert_eq!((pair.b.status().corrupt_dropped, logged(&shop, "unreadable")), (1, 1));
}

async fn r4_rust_values_and_terms_read_as_each_other(Pair { a, b }: Pair) {
    let (typed, untyped) = (b.mailbox::<Mail>(), b.mailbox::<Term>());
    a.addr(&untyped).send(Mail::Numbered(1, 2)).await;
    let term = next(&untyped).await;
    assert_eq!(term.to_string(), "{numbered,1,2}");
    a.addr(&typed).send(Term::atom(atom!("unknown"))).await;
    a.addr(&typed).send(term).await;
    assert_eq!((next(&typed).await, b.status().corrupt_dropped), (Mail::Numbered(1, 2), 1));
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Nest(Vec<Nest>);

async fn r4_a_term_nests_to_any_depth_and_a_rust_type_to_a_limit(Pair { a, b }: Pair) {
    let nested = |depth| (0..depth).fold(Term::nil(), |inner, _| Term::list([inner]));
    let (typed, untyped) = (b.mailbox::<Nest>(), b.mailbox::<Term>());
    a.addr(&untyped).send(nested(5000)).await;
    assert!(next(&untyped).await == nested(5000));

    a.addr(&typed).send(nested(5000)).await;
    a.addr(&typed).send(nested(1)).await;
    let sender = a.mailbox::<trapline::Reason>();
    sender.monitor(typed.pid(), |down| down.reason).await;
    a.addr(&untyped).send(Term::nil()).await;
    next(&untyped).await;
    assert_eq!(next(&typed).await, Nest(vec![Nest(vec![])]));
    assert_eq!(b.status().corrupt_dropped, 1);
    if a.name() != b.name() {
        assert_eq!(next(&sender).await, trapline::Reason::NOCONNECTION);
    }

    let too_deep = (0..1100).fold(Nest(vec![]), |inner, _| Nest(vec![inner]));
    let refused = a.addr(&untyped).try_send(too_deep).unwrap_err();
    assert!(matches!(refused.failure, SendFailure::Unsendable(_)));
}

#[tokio::test]
async fn a_message_past_the_size_limit_ends_its_sender_and_not_the_connection() {
    let a = Host::start(named("a")).await;
    let b = Host::start(named("b").max_message_size(100_000)).await;
    let mailbox = b.mailbox::<Mail>();
    let to = a.addr(&mailbox);
    let same = to.clone();
    let why = exit_of(&a, |_: Process<()>| async move { same.send(bulk(200_000)).await }).await;
    assert!(why.to_string().starts_with("{system_limit,"), "{why}");
    to.send(Mail::Number(1)).no_connect().await.unwrap();
    assert_eq!(next(&mailbox).await, Mail::Number(1));
}

struct Job(Arc<u32>, oneshot::Sender<Arc<u32>>);

#[trapline::process]
async fn worker(p: Process<Job>, _shared: Arc<()>) {
    loop {
        let Job(input, output) = p.receive().await;
        drop(output.send(input));
    }
}

#[tokio::test]
async fn r7_a_local_message_needs_no_serde_and_is_moved() {
    let node = solo().await;
    let (input, (output, result)) = (Arc::new(1), oneshot::channel());
    node.spawner().register("worker").spawn(worker(Arc::default())).unwrap();
    let by_name = node.local_addr(trapline::Dest::name("worker").unwrap());
    by_name.send(Job(Arc::clone(&input), output)).await;
    assert!(Arc::ptr_eq(&soon(result).await.unwrap(), &input));

    let mistyped = node.local_addr(&by_name).try_send(Arc::new(()));
    assert_eq!(mistyped.unwrap_err().failure, SendFailure::WrongType);
}

#[tokio::test]
async fn r7_another_node_cannot_reach_what_has_no_serde() {
    let pair = Pair::apart().await;
    let worker = pair.a.addr(pair.b.spawn(worker(Arc::default())));
    assert!(matches!(soon(worker.call(Request::Ignore)).await, Err(CallError::Rejected(_))));
    let spawned = soon(pair.a.spawn_on(pair.b.name(), Mfa::new("types", "worker", (1,)))).await;
    assert!(matches!(spawned, Err(SpawnError::BadArguments(_))), "{spawned:?}");
}

locally_and_remotely!(
    r4_two_builds_talk_by_name_and_a_call_of_no_known_type_fails_at_once,
    r4_rust_values_and_terms_read_as_each_other,
    r4_a_term_nests_to_any_depth_and_a_rust_type_to_a_limit,
);
