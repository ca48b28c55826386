%% zlib's streams: formats, flushes, dictionaries, what follows an end, and each misuse.
-module(zlib_streams).
-export([main/0]).

main() ->
    Text = iolist_to_binary([[integer_to_list(N * N rem 977), " bottles, "] || N <- lists:seq(1, 4000)]),
    show(formats, [round_trip(Text, Level, Bits, Strategy)
                   || {Level, Bits, Strategy} <- [{default, 15, default}, {none, -15, default}, {1, 31, filtered},
                                                  {9, 9, huffman_only}, {5, -9, rle}]]),
    show(whole, [zlib:F(<<"hello hello hello">>) || F <- [compress, zip, gzip]]),
    show(flushes, deflating(fun(Z) -> [flat(zlib:deflate(Z, "abc", F)) || F <- [none, sync, full, finish]] end)),
    show(parameters, deflating(fun(Z) ->
        First = zlib:deflate(Z, Text),
        ok = zlib:deflateParams(Z, best_speed, huffman_only),
        Packed = flat([First, zlib:deflate(Z, Text, finish)]),
        {byte_size(Packed) > byte_size(Text) div 3, zlib:uncompress(Packed) =:= <<Text/binary, Text/binary>>}
    end)),
    show(reset, deflating(fun(Z) ->
        _ = zlib:deflate(Z, "dropped"),
        {zlib:deflateReset(Z), zlib:uncompress(zlib:deflate(Z, "kept", finish)), zlib:deflateEnd(Z)}
    end)),
    dictionaries(),
    Two = [zlib:gzip("one"), zlib:gzip("two")],
    show(after_end, [inflating([31, After], fun(Z) -> {flat(zlib:inflate(Z, Two)), zlib:inflateEnd(Z)} end)
                     || After <- [cut, reset, error]]),
    show(either_header, [inflating([47], fun(Z) -> flat(zlib:inflate(Z, zlib:F("any"))) end) || F <- [gzip, compress]]),
    show(bounded, inflating([], fun(Z) -> sizes(Z, zlib:safeInflate(Z, zlib:compress(<<0:400000>>))) end)),
    <<Short:20/binary, _/binary>> = Packed = zlib:compress(Text),
    show(damage, [try_(fun() -> zlib:uncompress(Bad) end) || Bad <- [Short, <<0, Packed/binary>>, <<>>, bad]]),
    misuse().

round_trip(Text, Level, Bits, Strategy) ->
    Z = zlib:open(),
    ok = zlib:deflateInit(Z, Level, deflated, Bits, 8, Strategy),
    Packed = flat([[zlib:deflate(Z, Part) || Part <- parts(Text, 9000)], zlib:deflate(Z, [], finish)]),
    ok = zlib:deflateEnd(Z),
    ok = zlib:inflateInit(Z, Bits),
    Plain = flat([zlib:inflate(Z, Part) || Part <- parts(Packed, 700)]),
    {Plain =:= Text, zlib:inflateEnd(Z), zlib:close(Z)}.

dictionaries() ->
    {Sum, Packed} = deflating(fun(Z) ->
        {zlib:deflateSetDictionary(Z, ["a well", <<" known phrase">>]), zlib:deflate(Z, "a well known phrase!", finish)}
    end),
    show(dictionary, inflating([], fun(Z) ->
        [Sum, try_(fun() -> zlib:inflate(Z, Packed) end), try_(fun() -> zlib:inflateSetDictionary(Z, "wrong") end),
         zlib:inflateSetDictionary(Z, "a well known phrase"), zlib:inflateGetDictionary(Z), flat(zlib:inflate(Z, [])),
         zlib:inflateReset(Z), zlib:inflate(Z, Packed, [{exception_on_need_dict, false}])]
    end)),
    Raw = zlib:open(),
    ok = zlib:deflateInit(Raw, default, deflated, -15, 8, default),
    show(raw_dictionary, zlib:deflateSetDictionary(Raw, "phrase")).

misuse() ->
    Z = zlib:open(),
    Steps = [{deflate, ["a"]}, {inflateEnd, []}, {deflateInit, [default, deflated, -8, 8, default]}, {deflateInit, []},
             {inflateInit, []}, {inflate, ["a"]}, {inflateEnd, []}, {deflate, [bad]}, {deflate, ["a", sync]},
             {deflateSetDictionary, ["late"]}, {deflateEnd, []}, {inflateInit, [20]}, {inflateInit, []},
             {inflateEnd, []}, {close, []}, {close, []}, {deflateInit, []}],
    show(misuse, [try_(fun() -> apply(zlib, F, [Z | Args]) end) || {F, Args} <- Steps]),
    Given = zlib:open(),
    {Heir, Monitor} = spawn_monitor(fun() -> receive go -> exit(zlib:deflateInit(Given)) end end),
    ok = zlib:set_controlling_process(Given, Heir),
    Heir ! go,
    receive {'DOWN', Monitor, _, _, Result} -> ok end,
    show(controller, [Result | [try_(fun() -> zlib:close(It) end) || It <- [Given, make_ref()]]]).

deflating(Fun) -> Z = zlib:open(), ok = zlib:deflateInit(Z), try_(fun() -> Fun(Z) end).
inflating(Args, Fun) -> Z = zlib:open(), ok = apply(zlib, inflateInit, [Z | Args]), try_(fun() -> Fun(Z) end).

sizes(Z, {continue, Output}) -> [iolist_size(Output) | sizes(Z, zlib:safeInflate(Z, []))];
sizes(_, {finished, Output}) -> [iolist_size(Output)].

parts(Bytes, Size) ->
    case Bytes of <<Part:Size/binary, Rest/binary>> -> [Part | parts(Rest, Size)]; _ -> [Bytes] end.

flat(Data) -> iolist_to_binary(Data).
try_(Fun) -> try Fun() catch error:Why -> {error, Why} end.
show(Label, Result) -> io:format("~w: ~0p~n", [Label, Result]).
