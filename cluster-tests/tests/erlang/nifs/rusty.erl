%% The library is the crate in cluster-tests/rustler-nif.
-module(rusty).
-export([main/0]).
-on_load(load/0).
-nifs([area/1, tally/1, reversed/1, parse/1, journal/1, note/2, count_to/1, give_up/0]).

-define(SHOW(Expression), show(fun() -> Expression end)).

load() -> erlang:load_nif("./rusty", 0).

main() ->
    Shapes = [point, {circle, 2.0}, {box, #{width => 2.0, height => 4.0}}, 7],
    [?SHOW(area(Shape)) || Shape <- Shapes],
    ?SHOW(tally(<<"to be or not to be">>)),
    ?SHOW(reversed(binary:copy(<<"abc">>, 30))),
    ?SHOW(parse(<<"-170141183460469231731687303715884105727">>)),
    ?SHOW(parse(<<"twelve">>)),
    ?SHOW(give_up()),
    count_to(3),
    ?SHOW([receive {<<"count">>, Number} -> Number end || _ <- [1, 2, 3]]),
    Watched = spawn(timer, sleep, [infinity]),
    Journal = journal(Watched),
    [note(Journal, Line) || Line <- [<<"one">>, <<"two">>]],
    exit(Watched, kill),
    ?SHOW(receive {Watched, Lines} -> {Lines, is_reference(Journal)} end).

show(Fun) -> io:format("~0kp~n", [try Fun() catch Class:Why -> {Class, Why} end]).

area(_) -> erlang:nif_error(not_loaded).
tally(_) -> erlang:nif_error(not_loaded).
reversed(_) -> erlang:nif_error(not_loaded).
parse(_) -> erlang:nif_error(not_loaded).
journal(_) -> erlang:nif_error(not_loaded).
note(_, _) -> erlang:nif_error(not_loaded).
count_to(_) -> erlang:nif_error(not_loaded).
give_up() -> erlang:nif_error(not_loaded).
