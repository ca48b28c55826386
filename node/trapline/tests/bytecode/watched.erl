-module(watched).
-export([label/1, fail/0]).

%% Leaves a process that has been given Label, and has erased it if that is `erased`.
label(Label) ->
    Parent = self(),
    Pid = spawn(fun() ->
        proc_lib:set_label(Label),
        Label =:= erased andalso erase(),
        Parent ! labelled,
        receive stop -> ok end
    end),
    receive labelled -> Pid end.

%% Three of these crash.
fail() ->
    logger:set_primary_config(level, none),
    Pids = [
        spawn(erlang, error, [as_told]),
        spawn(erlang, exit, [on_purpose]),
        proc_lib:spawn(erlang, error, [as_told]),
        proc_lib:spawn(erlang, exit, [as_told]),
        proc_lib:spawn(erlang, exit, [shutdown])
    ],
    [receive {'DOWN', Ref, _, _, _} -> ok end || Pid <- Pids, Ref <- [monitor(process, Pid)]],
    ok.
