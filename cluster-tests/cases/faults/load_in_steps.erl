%% Code that is prepared first and loaded later, and the records of a module that has been deleted.
-module(load_in_steps).
-export([main/0]).

main() ->
    Plain = beam(["-module(plain).", "-export([f/0]).", "-export_record([r]).", "-record #r{a = 1}.", "f() -> first."]),
    ok = file:write_file("plain.beam", Plain),
    true = code:add_patha("."),
    {ok, Prepared} = code:prepare_loading([plain]),
    ok = file:write_file("plain.beam", beam(["-module(plain).", "-export([f/0]).", "f() -> second."])),
    show([code:finish_loading(Prepared), plain:f(), records:get(a, #plain:r{})]),
    ok = file:write_file("plain.beam", Plain),
    show([code:delete(plain), reason(fun() -> #plain:r{} end)]),
    ok = file:delete("plain.beam"),
    show([reason(fun() -> code:F(42) end) || F <- [finish_loading, load_file, purge]]),

    [A, B, C] = [erlang:prepare_loading(plain, Plain) || _ <- [a, b, c]],
    show([erlang:finish_loading(Codes) || Codes <- [[A, B], [A], [C]]]),

    Guarded = erlang:prepare_loading(guarded, beam(["-module(guarded).", "-on_load(f/0).", "f() -> ok."])),
    show([erlang:has_prepared_code_on_load(Guarded), erlang:finish_loading([Guarded]), erlang:module_loaded(guarded)]),
    show([erlang:call_on_load_function(guarded), erlang:finish_after_on_load(guarded, true), erlang:module_loaded(guarded)]).

beam(Texts) ->
    Forms = [element(2, erl_parse:parse_form(element(2, erl_scan:string(Text)))) || Text <- Texts],
    element(3, compile:forms(Forms)).

reason(Fun) -> try Fun() catch error:Why -> Why end.

show(Term) -> io:format("~w~n", [Term]).
