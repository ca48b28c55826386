//! What the screen shows, for surveys that are made up.

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::{Value, json};

use super::draw::draw;
use super::poller::Report;
use super::snapshot::{Snapshot, Survey};
use super::view::{AfterKey, View};
use crate::cli::ps::Sort;

fn process(id: u64, name: &str, recent: u64, queue_len: u64, memory: u64) -> Value {
    json!({
        "id": id, "name": name, "function": "shop:till/1", "status": "trapped",
        "waiting_for": "busy", "priority": "normal", "reductions": 1_000_000 - recent,
        "recent_reductions": recent, "queue_len": queue_len, "memory": memory,
    })
}

fn shop() -> Vec<Value> {
    vec![
        process(1, "deep", 0, 700, 2048),
        process(2, "fat", 10, 1, 3 << 20),
        process(3, "hot", 50_000, 0, 0),
    ]
}

fn crowd() -> Vec<Value> {
    (1..=100).map(|id| process(id, &format!("p{id}."), 1000 - id, 0, 0)).collect()
}

/// A node whose counters have all grown evenly for `seconds`.
fn survey(seconds: u64, peers: u64, processes: &[Value]) -> Survey {
    let scheduler = |percent: u64| {
        json!({
            "busy_us": seconds * percent * 10_000, "reductions": seconds * percent * 1000,
            "run_queue": percent / 25, "running": null,
        })
    };
    let peer = |epoch| {
        json!({
            "name": format!("b{epoch}@db"), "epoch": epoch, "up": true, "erlang": false,
            "sent": { "signals": seconds * 30, "bytes": seconds * 4096 },
            "received": { "signals": seconds * 7, "bytes": seconds * 100 },
            "buffered": 512, "trapped": 0,
        })
    };
    let counters = json!({
        "status": { "name": "a@db", "uptime_ms": seconds * 1000, "processes": 250_000 },
        "schedulers": [scheduler(100), scheduler(25)],
        "peers": Vec::from_iter((0..peers).map(peer)),
        "resident_memory": 64 << 20,
    });
    serde_json::from_value(json!({ "vitals": counters, "processes": processes })).unwrap()
}

fn report(peers: u64, processes: &[Value]) -> Report {
    let before = Some(survey(60, peers, &[]).counters);
    Report::Snapshot(Box::new(Snapshot { survey: survey(62, peers, processes), before }))
}

fn view(report: Report) -> View {
    let mut view = View::new("a@db", Sort::Reductions);
    view.update(report);
    view
}

fn screen(view: &mut View, width: u16, height: u16) -> Vec<String> {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    let buffer = terminal.draw(|frame| draw(frame, view)).unwrap().buffer;
    let line = |y| (0..width).map(|x| buffer[(x, y)].symbol()).collect::<String>();
    (0..height).map(|y| line(y).trim_end().to_owned()).collect()
}

fn text(view: &mut View) -> String {
    screen(view, 80, 24).join("\n")
}

/// The screen after a key.
fn press(view: &mut View, key: KeyCode) -> String {
    assert_eq!(view.press(key.into()), AfterKey::Stay);
    text(view)
}

#[test]
fn every_pane_is_shown_with_rates_per_second() {
    let expected = [
        "a@db  processes 250k  memory 64.0 MiB  up 1m 2s  interval 2.0s",
        "SCHEDULER                        LOAD  RUN QUEUE  REDS/s  RUNNING",
        "0          ■■■■■■■■■■■■■■■■■■■■  100%          4    100k",
        "1          ■■■■■···············   25%          1   25.0k",
        "",
        "PEER   STATE       OUT/s   IN/s  BYTES OUT/s  BYTES IN/s      BUFFER  TRAPPED",
        "b0@db  up             30      7      4.0 KiB       100 B       512 B        0",
        "",
        "ID  NAME  FUNCTION     STATE         PRIORITY  ▼REDS/s   REDS   QUEUE      MEMORY",
        " 3  hot   shop:till/1  trap busy     normal      25.0k   950k       0         0 B",
        " 2  fat   shop:till/1  trap busy     normal          5  1.00M       1     3.0 MiB",
        " 1  deep  shop:till/1  trap busy     normal          0  1.00M     700     2.0 KiB",
        "",
        "",
        "q quit  r reductions  u queue  m memory  p pause  tab pane",
    ];
    let shown = screen(&mut view(report(1, &shop())), 81, 15);
    assert_eq!(shown, expected, "{}", shown.join("\n"));
}

#[test]
fn the_first_survey_has_no_rates_and_a_new_connection_counts_from_nothing() {
    let words = |before: Option<Survey>, line: usize| {
        let snapshot = Snapshot { survey: survey(62, 1, &[]), before: before.map(|s| s.counters) };
        let shown = screen(&mut view(Report::Snapshot(Box::new(snapshot))), 80, 24);
        shown[line].split_whitespace().take(4).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(words(None, 6), "b0@db up - -");
    assert_eq!(words(Some(survey(60, 0, &[])), 6), "b0@db up 930 217");
}

#[test]
fn keys_sort_the_processes() {
    let mut view = view(report(1, &shop()));
    for (key, heading, order) in [
        ('u', "▼QUEUE", ["deep", "fat", "hot"]),
        ('m', "▼MEMORY", ["fat", "deep", "hot"]),
        ('r', "▼REDS/s", ["hot", "fat", "deep"]),
    ] {
        let shown = press(&mut view, KeyCode::Char(key));
        assert!(shown.contains(heading), "{shown}");
        assert!(order.map(|name| shown.find(name).unwrap()).is_sorted(), "{shown}");
    }
}

#[test]
fn a_backlog_comes_before_the_idle_whatever_the_order() {
    let processes = [process(1, "idle", 0, 0, 0), process(2, "stuck", 0, 9, 900)];
    let shown = text(&mut view(report(0, &processes)));
    assert!(shown.find("stuck").unwrap() < shown.find("idle").unwrap(), "{shown}");
}

#[test]
fn scrolling_stops_at_both_ends() {
    let mut view = view(report(1, &crowd()));
    assert!(text(&mut view).ends_with("1-14/100"));
    for (key, first, position) in [
        (KeyCode::Up, "p1.", "1-14/100"),
        (KeyCode::Down, "p2.", "2-15/100"),
        (KeyCode::PageDown, "p16.", "16-29/100"),
        (KeyCode::End, "p87.", "87-100/100"),
        (KeyCode::Down, "p87.", "87-100/100"),
        (KeyCode::PageUp, "p73.", "73-86/100"),
        (KeyCode::Home, "p1.", "1-14/100"),
    ] {
        let shown = press(&mut view, key);
        assert!(shown.lines().nth(9).unwrap().contains(first), "{key}: {shown}");
        assert!(shown.ends_with(position), "{key}: {shown}");
    }
}

#[test]
fn tab_reaches_the_peers_that_did_not_fit() {
    let mut view = view(report(50, &crowd()));
    assert!(text(&mut view).contains("and 47 more"));
    press(&mut view, KeyCode::BackTab);
    assert!(press(&mut view, KeyCode::End).contains("b49@db"));
    assert!(press(&mut view, KeyCode::Tab).contains("and 47 more"));
}

#[test]
fn a_paused_view_keeps_its_snapshot() {
    let mut view = view(report(1, &shop()));
    let paused = press(&mut view, KeyCode::Char('p'));
    assert!(paused.starts_with(" PAUSED"));
    view.update(report(1, &crowd()));
    assert_eq!(text(&mut view), paused);
    press(&mut view, KeyCode::Char(' '));
    view.update(report(1, &crowd()));
    assert!(text(&mut view).contains("p1."));
}

#[test]
fn three_keys_quit() {
    let control_c = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    for key in [KeyCode::Char('q').into(), KeyCode::Esc.into(), control_c] {
        assert_eq!(view(report(0, &[])).press(key), AfterKey::Quit);
    }
}

#[test]
fn an_outage_shows_its_cause_over_the_last_snapshot_until_it_ends() {
    let mut view = view(report(1, &shop()));
    view.update(Report::Lost(format!("cannot connect to {}: refused", "long name ".repeat(9))));
    let shown = text(&mut view);
    assert!(["No contact", "refused", "hot"].iter().all(|part| shown.contains(part)), "{shown}");
    view.update(report(1, &shop()));
    assert!(!text(&mut view).contains("No contact"));
}

#[test]
fn names_stay_text_and_within_their_column() {
    let names = ["\x1b[2J\n\u{9b}", "\u{202e}evil", &"漢".repeat(255)];
    let mut view = view(report(0, &names.map(|name| process(1, name, 0, 4321, 0))));
    view.update(Report::Lost("\x1b]0;title\x07".to_owned()));
    let shown = screen(&mut view, 120, 24).concat();
    assert!(!shown.contains(|c: char| c.is_control() || c == '\u{202e}'), "{shown:?}");
    for part in [r"\u001b[2J\n\u009b", r"\u202eevil", r"\u001b]0;title\u0007", "…"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    assert_eq!(shown.matches("4321").count(), 3);
}

#[test]
fn a_label_stands_in_for_a_missing_name_as_text() {
    let mut labelled = process(1, "", 1, 0, 0);
    (labelled["name"], labelled["label"]) = (Value::Null, "carts/\x1b".into());
    let shown = text(&mut view(report(0, &[labelled])));
    assert!(shown.contains(r"carts/\u001b"), "{shown}");
}

#[test]
fn a_small_screen_keeps_the_function_and_the_figure_that_is_sorted_by() {
    let mut view = view(report(1, &shop()));
    press(&mut view, KeyCode::Char('u'));
    assert_eq!(
        screen(&mut view, 20, 3),
        ["a@db  processes 250k", "FUNCTION     ▼QUEUE", "shop:till/1     700"]
    );
}

#[test]
fn any_size_can_be_drawn() {
    let mut view = view(report(9, &shop()));
    for turn in 0..4 {
        for width in [0, 1, 2, 7, 30, 300] {
            for height in [0, 1, 2, 3, 5, 14, 15, 16, 19, 40] {
                let shown = screen(&mut view, width, height);
                assert!(width < 7 || height < 3 || shown[0].starts_with("a@db"), "{shown:?}");
            }
        }
        press(&mut view, KeyCode::Tab);
        if turn == 2 {
            view.update(Report::Lost("refused".to_owned()));
        }
    }
}
