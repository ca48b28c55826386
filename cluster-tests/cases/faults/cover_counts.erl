%% cover counts the calls of a module.
-module(cover_counts).
-export([main/0]).

main() ->
    ok = file:write_file("covered.erl", "-module(covered).\n-export([f/0]).\nf() ->\n ok.\n"),
    {ok, Module} = cover:compile_module("covered.erl"),
    [Module:f() || _ <- [1, 2, 3]],
    io:format("~w~n", [{cover:analyse(Module, calls, function), cover:stop(), file:delete("covered.erl")}]).
