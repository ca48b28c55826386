//! Spawning with options and by name, `apply`, and process info.

use trapline::{
    Addr, CallError, Mfa, Priority, Process, ProcessStatus, Reason, SpawnError, Term, atom,
};

use crate::support::*;

#[trapline::process]
async fn divide(dividend: u32, divisor: u32) -> Result<u32, String> {
    assert_ne!(dividend, 13, "unlucky");
    dividend.checked_div(divisor).ok_or_else(|| "by zero".to_owned())
}

async fn options_hold_from_the_start(Pair { a, b }: Pair) {
    let me = a.mailbox();
    let spawner = me.spawner().priority(Priority::High).memory_limit(1 << 20).register("child");
    let (child, _) = spawner.link().spawn_monitor_on(b.name(), server(), Mail::Down).await.unwrap();
    waits_for(&b, &child, "message").await;
    let seen = info(&b, &child);
    assert_eq!((Some(seen.pid), seen.name), (child.pid(), Some(atom!("child"))));
    assert_eq!((seen.priority, seen.memory_limit), (Priority::High, Some(1 << 20)));
    assert_eq!((seen.links, seen.monitored_by), (vec![me.pid()], vec![me.pid()]));
    assert_eq!((seen.function.as_str(), seen.status), ("server:server/0", ProcessStatus::Waiting));
}

async fn a_process_whose_name_is_taken_never_runs(Pair { a, b }: Pair) {
    let holder = b.mailbox::<()>();
    holder.register("taken").unwrap();
    let error = a.spawner().register("taken").spawn_on(b.name(), server()).await.unwrap_err();
    assert!(error.to_string().contains("is taken by"), "{error}");
    assert_eq!(b.processes(), [holder.info()]);
}

async fn pitfall_13_a_childs_first_signals_find_its_link_and_monitor_in_place(Pair { a, b }: Pair) {
    #[trapline::process]
    async fn brief(p: Process<()>, parent: Addr<Mail>) {
        parent.send(Mail::Number(1)).await;
        p.exit(Reason::SHUTDOWN).await;
    }

    let me = a.mailbox();
    me.trap_exit(Mail::Exit);
    for _ in 0..100 {
        let spawn = me.spawner().link().spawn_monitor_on(b.name(), brief(me.addr()), Mail::Down);
        let (child, monitor) = spawn.await.unwrap();
        assert_eq!(next(&me).await, Mail::Number(1));
        let (signal, fired) = (exit(&me).await, down(&me).await);
        assert!(fired.monitor == monitor && fired.source == child && signal.from == child);
        assert_eq!([fired.reason, signal.reason], [Reason::SHUTDOWN; 2]);
    }
}

#[tokio::test]
async fn spawn_link_links_a_child_to_its_parent() {
    let parent = |p: Process<()>| async move {
        p.spawn_link(divide(1, 0));
        p.receive().await;
    };
    assert_eq!(exit_of(&*solo().await, parent).await, reason(r#"{error,<<"by zero">>}"#));
}

async fn m5_a_bad_spawn_gets_an_error_that_names_the_cause(Pair { a, b }: Pair) {
    let refusal = async |function, args: &[Term]| {
        a.spawn_on(b.name(), Mfa::new("spawning", function, args.to_vec())).await.unwrap_err()
    };
    assert_eq!(refusal("nothing", &[]).await, SpawnError::Undefined("spawning:nothing/0".into()));
    let arity = refusal("divide", &[1.into()]).await.to_string();
    assert!(arity.ends_with("spawning:divide/1, but there is spawning:divide/2"), "{arity}");
    let types = refusal("divide", &[1.into(), "text".into()]).await;
    assert!(
        matches!(&types, SpawnError::BadArguments(why) if why.contains("argument 2")),
        "{types}"
    );
    assert!(a.status().connections <= 1);
}

async fn apply_returns_the_result_or_the_exit_reason(Pair { a, b }: Pair) {
    assert_eq!(a.apply(b.name(), divide(6, 3)).await, Ok(Ok(2)));
    assert_eq!(a.apply(b.name(), divide(6, 0)).await, Ok(Err("by zero".to_owned())));
    let untyped = a.apply(b.name(), Mfa::new("spawning", "divide", (6, 2))).await;
    assert_eq!(untyped.unwrap().to_string(), "{ok,3}");
    let crashed = a.apply(b.name(), divide(13, 1)).await.unwrap_err();
    assert!(matches!(&crashed, CallError::Exited(why) if why.to_string().contains("unlucky")));
    let undefined = a.apply(b.name(), Mfa::new("spawning", "nothing", ())).await.unwrap_err();
    assert!(matches!(undefined, CallError::NotStarted(_)) && !undefined.may_have_been_handled());
}

async fn an_applied_function_exits_normally_once_it_has_answered(Pair { a, b }: Pair) {
    #[trapline::process]
    async fn start_linked(p: Process<()>) -> Addr<Request> {
        p.spawn_link(server())
    }

    for _ in 0..200 {
        let child = a.apply(b.name(), start_linked()).await.unwrap();
        while !info(&b, &child).links.is_empty() {
            echo(&child).await;
        }
        echo(&child).await;
    }
}

async fn dropping_an_apply_ends_its_process(Pair { a, b }: Pair) {
    let servers = || b.processes().iter().filter(|p| p.function == "server:server/0").count();
    tokio::select! {
        _ = a.apply(b.name(), server()) => panic!("a server never returns"),
        () = until(|| servers() == 1) => {}
    }
    until(|| a.status().processes + b.status().processes == 0).await;
}

#[tokio::test]
async fn process_info_says_what_a_process_holds_and_waits_for() {
    let node = solo().await;
    let server = node.spawn(server());
    let callee = server.clone();
    let caller = node.spawn(|p: Process<Mail>| async move {
        p.trap_exit(Mail::Exit);
        p.alias();
        drop(callee.call(Request::Keep).await);
    });
    waits_for(&node, &caller, "reply").await;
    caller.send(Mail::Number(1)).await;
    let seen = info(&node, &caller);
    assert_eq!((seen.trap_exit, seen.aliases, seen.monitors, seen.queue_len), (true, 1, 1, 1));
    assert!(seen.memory > 0 && seen.reductions > 0 && seen.function.contains("spawning"));
    let pids: Vec<_> = node.processes().iter().map(|process| Some(process.pid)).collect();
    assert_eq!(pids, [server.pid(), caller.pid()]);
}

locally_and_remotely!(
    options_hold_from_the_start,
    a_process_whose_name_is_taken_never_runs,
    pitfall_13_a_childs_first_signals_find_its_link_and_monitor_in_place,
    m5_a_bad_spawn_gets_an_error_that_names_the_cause,
    apply_returns_the_result_or_the_exit_reason,
    an_applied_function_exits_normally_once_it_has_answered,
    dropping_an_apply_ends_its_process,
);

#[tokio::test]
async fn r2_an_apply_whose_request_has_left_never_claims_that_it_did_not_run() {
    let (Pair { a, b }, _proxy) = Pair::with_proxy(named("a").connect_trap(MOMENT)).await;
    let late = a.apply(b.name(), divide(1, 1)).timeout(MOMENT * 3).await;
    assert_eq!(late, Err(CallError::Timeout));
    let spawned = a.spawn_on(b.name(), divide(1, 1)).timeout(MOMENT).await;
    assert_eq!(spawned, Err(SpawnError::Timeout));

    let (stopped, ()) = tokio::join!(a.apply(b.name(), divide(1, 1)), a.stop_within(MOMENT * 50));
    assert!(stopped.unwrap_err().may_have_been_handled());
}

#[tokio::test]
async fn a_closure_that_returns_an_error_exits_with_it() {
    let node = solo().await;
    let me = node.mailbox();
    me.spawn_monitor(|_: Process<()>| async { "x".parse::<u8>().map(drop) }, Mail::Down);
    assert_eq!(down(&me).await.reason, Reason::error("invalid digit found in string"));
    me.spawn_monitor(|_: Process<()>| async { Err(Reason::SHUTDOWN) }, Mail::Down);
    assert_eq!(down(&me).await.reason, Reason::SHUTDOWN);
}

#[tokio::test]
async fn a_mailbox_that_has_exited_leaves_no_orphan_and_no_monitor() {
    let Pair { a, b } = Pair::apart().await;
    let (me, target) = (a.mailbox(), idler(&b));
    a.kill(&me).await;
    until(|| a.process_info(&me).is_none()).await;

    let child = me.spawn_link(|_: Process<()>| std::future::pending::<()>());
    assert!(!a.is_alive(&child));
    soon(me.monitor(&target, Mail::Down)).await;
    let remote = soon(me.spawner().link().spawn_on(b.name(), divide(1, 1))).await;
    assert_eq!(remote, Err(SpawnError::ParentExited));
    let pair = Pair { a, b };
    pair.settle().await;
    assert!(info(&pair.b, &target).monitored_by.is_empty());
}
