%% Makes the manual's table of what is supported, from OTP's own files and a node's BIFs.
-module(support_table).
-export([candidates/0, bifs/1, markdown/1]).

-define(SHOWN, [atomics, binary, counters, erlang, ets, lists, maps, math, os, persistent_term, re,
                records, string, trace, unicode, zlib]).
-define(FOLLOWED, [erts_internal | ?SHOWN]).

%% Runs on OTP.
-spec candidates() -> [mfa()].
candidates() -> maps:keys(calls()).

%% Runs on the node.
-spec bifs([mfa()]) -> [mfa()].
bifs(Candidates) -> [{M, F, A} || {M, F, A} <- Candidates, erlang:is_builtin(M, F, A)].

%% Runs on OTP.
-spec markdown([mfa()]) -> binary().
markdown(Bifs) ->
    Calls = maps:without(Bifs, calls()),
    Stubs = [Function || Function := Callees <- Calls, is_stub(Function, Callees)],
    Lacking = with_callers(Stubs, Calls),
    Heading = "| Module | Functions | Served by the node | Run from OTP's file | Not supported |\n"
              "|---|---|---|---|---|\n",
    iolist_to_binary([Heading | [row(Module, Bifs, Lacking) || Module <- ?SHOWN]]).

row(Module, Bifs, Lacking) ->
    {ok, {docs_v1, _, _, _, _, _, Entries}} = code:get_doc(Module),
    All = lists:usort([{Module, F, A} || {{function, F, A}, _, _, Doc, _} <- Entries, Doc =/= hidden]),
    Served = [Function || Function <- All, lists:member(Function, Bifs)],
    Missing = [Function || Function <- All, lists:member(Function, Lacking)],
    Names = case Missing of
        All -> "All";
        _ -> lists:join(", ", [io_lib:format("`~s/~b`", [F, A]) || {_, F, A} <- Missing])
    end,
    Counts = [length(All), length(Served), length(All) - length(Served) - length(Missing)],
    io_lib:format("| `~s` | ~b | ~b | ~b | ~s |~n", [Module | Counts] ++ [Names]).

%% What each function calls.
calls() ->
    #{{Module, F, A} => lists:flatmap(fun callee/1, Code)
      || Module <- ?FOLLOWED, {function, F, A, _, Code} <- functions(Module)}.

functions(Module) ->
    File = case code:which(Module) of
        preloaded -> filename:join([code:lib_dir(erts), ebin, atom_to_list(Module) ++ ".beam"]);
        Path -> Path
    end,
    element(6, beam_disasm:file(File)).

callee(Instruction) when tuple_size(Instruction) >= 3 ->
    case {atom_to_list(element(1, Instruction)), element(3, Instruction)} of
        {"call" ++ _, {extfunc, M, F, A}} -> [{M, F, A}];
        {"call" ++ _, {M, F, A}} when is_integer(A) -> [{M, F, A}];
        _ -> []
    end;
callee(_) -> [].

is_stub({M, F, A}, Callees) ->
    erlang:is_builtin(M, F, A) orelse lists:member({erlang, nif_error, 1}, Callees).

with_callers(Known, Calls) ->
    Needs = fun(Callee) -> lists:member(Callee, Known) end,
    case [Caller || Caller := Callees <- maps:without(Known, Calls), lists:any(Needs, Callees)] of
        [] -> Known;
        More -> with_callers(More ++ Known, Calls)
    end.
