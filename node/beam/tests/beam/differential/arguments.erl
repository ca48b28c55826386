%% Makes a random value of a kind. Values lie near the edges of representations and of limits.
-module(arguments).
-export([make/1, one_in/1]).

-spec one_in(pos_integer()) -> boolean().
one_in(N) -> rand:uniform(N) =:= 1.

between(Low, High) -> Low - 1 + rand:uniform(High - Low + 1).

pick(Items) -> lists:nth(rand:uniform(length(Items)), Items).

seldom(Texts) -> lists:append([pick(Texts) || one_in(10)]).

some(Kind, Most) -> [make(Kind) || _ <- lists:seq(1, between(0, Most))].

-spec make(term()) -> term().
%% Combinations.
make({just, Value}) -> Value;
make({among, Values}) -> pick(Values);
make({either, Kinds}) -> make(pick(Kinds));
make({Low, High}) when is_integer(Low) -> between(Low, High);
make({tuple, Kinds}) -> list_to_tuple([make(Kind) || Kind <- Kinds]);
make({tagged, Tag, Kind}) -> {Tag, make({mostly, Kind})};
make({mostly, Kind}) -> make(case one_in(20) of true -> {term, 1}; false -> Kind end);
make({list, Kind}) -> make({list, Kind, pick([3, 3, 8, 40])});
make({list, Kind, Most}) -> spoil_list(some(Kind, Most));
make({options, Kinds}) -> make({list, {either, Kinds}, 3});
make({call, Module, Function, Kinds}) -> {'$call', Module, Function, [make(Kind) || Kind <- Kinds]};
make({words, Words, Most}) -> lists:append(some({among, Words}, Most));
make({joined, Kinds}) -> lists:append([make(Kind) || Kind <- Kinds]);
make({bytes_of, Kind}) -> list_to_binary(make(Kind));
make({damaged, Kind}) -> damage(make(Kind));
make(Make) when is_function(Make, 0) -> Make();
%% Terms.
make(term) -> make({term, 3});
make({term, 0}) ->
    make({either, [atom, atom, index, index, integer, float, binary, bits, string, identifier, function, {just, []}]});
make({term, Depth}) ->
    Part = {term, between(0, Depth - 1)},
    case between(1, 9) of
        1 -> some(Part, 4);
        2 -> some(Part, 2) ++ make(Part);
        3 -> list_to_tuple(some(Part, 4));
        4 -> maps:from_list(some({tuple, [Part, Part]}, 4));
        _ -> make({term, 0})
    end;
make(tuple) -> list_to_tuple(some({term, 1}, 9));
make(key) -> make({either, [index, index, {0, 200}, {among, [a, b, 1.0, 0.0, -0.0, {1}, {1.0}]}, {term, 1}]});
make(entry) -> {make(key), make(index)};
make(map) -> maps:from_list(some(entry, pick([0, 3, 3, 12, 12, 60, 200])));
make(atom) -> pick([a, b, ok, true, false, undefined, '', 'A b', 'é', '€uro', a_rather_long_name]);
make(boolean) -> one_in(2);
make(identifier) -> make({either, [pid, port, reference]});
make(pid) -> external(<<88, (node_name())/binary, (between(0, 99999)):32, (between(0, 2)):32, 7:32>>);
make(port) -> external(<<120, (node_name())/binary, (between(0, 1 bsl pick([8, 40]))):64, 7:32>>);
make(reference) ->
    external(<<90, 3:16, (node_name())/binary, 7:32, (between(0, 1 bsl 17)):32, (rand:bytes(8))/binary>>);
make(function) ->
    Captured = make(index),
    pick([fun lists:sort/1, fun erlang:self/0, fun() -> Captured end]);
%% Numbers.
make(index) -> between(-1, 6);
make(byte) -> between(0, 255);
make(word) -> between(0, (1 bsl 32) - 1);
make(integer) ->
    Edge = 1 bsl pick([0, 3, 8, 27, 28, 31, 32, 53, 59, 60, 63, 64, 96, 128, 1030]),
    pick([1, 1, -1]) * pick([Edge + between(-2, 2), between(0, Edge)]);
make(float) ->
    pick([
        pick([0.0, -0.0, 1.0, -1.0, 0.5, 5.0e-324, 1.7976931348623157e308]),
        between(-2000, 2000) / pick([1, 8, 10, 1000]),
        between(1, 999) * math:pow(10, between(-25, 25)),
        math:pow(2, between(-70, 70)),
        rand:normal(),
        hd([Float || <<Float/float>> <- [rand:bytes(8), <<0:64>>]])
    ]);
make(number) -> make({either, [index, integer, float, float]});
make(base) -> pick([2, 10, 16, 36, between(0, 38)]);
make(integer_text) ->
    Digits = pick(["0123456789", "0123456789", "01", "01", "09afAFzZ"]),
    seldom(["+-", " "]) ++ pick(["", "", "-", "+", "00"]) ++
        some({among, Digits}, pick([3, 19, 22, 70])) ++ seldom(["x", "_1", ".0"]);
make(float_text) ->
    Digits = fun() -> [between($0, $9) || not one_in(15)] ++ some({$0, $9}, pick([2, 2, 25])) end,
    pick(["", "", "-", "+"]) ++ Digits() ++ [pick("...,") || not one_in(15)] ++ Digits() ++
        pick(["", [pick("eE") | pick(["", "-", "+"]) ++ Digits()]]) ++ seldom([" ", "e"]);
%% Bytes and text.
make(binary) -> rand:bytes(between(0, pick([2, 12, 30, 70, 200])));
make(bits) -> <<(make(binary))/binary, (make(byte)):(between(0, 7))>>;
make(letters) -> list_to_binary(some({among, "aaabbc"}, pick([4, 12, 150])));
make(needle) -> list_to_binary([pick("abc") | some({among, "ab"}, 2)]);
make(string) -> some({among, "abcXYZ 019é"}, 9);
make(character) -> pick([$a, $a, $Z, 0, 127, 128, 255, 256, 16#20AC, 16#FFFF, 16#1F600, 16#10FFFF]);
make(name) -> make({list, character, pick([5, 5, 5, 5, 300])});
make(utf8) -> unicode:characters_to_binary(some(character, pick([5, 5, 5, 300])));
make(iodata) -> make({nested, [byte, binary], binary, 3});
make(bitlist) -> make({nested, [byte, bits], bits, 3});
make(chardata) ->
    Split = fun() -> tuple_to_list(split_binary(<<"€😀"/utf8>>, between(0, 7))) end,
    Odd = {either, [{among, [16#D800, 16#110000, -1]}, {damaged, utf8}, Split]},
    make({nested, [character, character, character, utf8, utf8, utf8, Odd], utf8, 2});
make({nested, Leaves, Tail, Depth}) ->
    Item = {either, Leaves ++ [{nested, Leaves, Tail, Depth - 1} || Depth > 0]},
    case between(1, 8) of
        1 -> make(Tail);
        2 -> some(Item, 3) ++ make(Tail);
        _ -> make({list, Item, 4})
    end;
make(encoded) ->
    term_to_binary(make(term), pick([[], [], [compressed], [{minor_version, between(0, 1)}]]));
%% Regular expressions.
make(subject) -> make({words, ["a", "a", "b", "ab", "A", " ", "1", "\n", "\r\n", "é"], 8});
make(regex) -> make({joined, [{words, ["", "", "", "", "", "(?i)", "(*CRLF)", "(", "*"], 1}, {regex, 2}]});
make({regex, Depth}) ->
    Atoms = {among, ["a", "a", "b", ".", "\\w", "\\s", "\\d", "[^a]", "\\R", "é", " "]},
    Open = {among, ["(", "(", "(?:", "(?<n>", "(?<m>"]},
    Groups = [{joined, [Open, {regex, Depth - 1}, {just, ")"}]} || Depth > 0],
    Repeated = {joined, [{either, [Atoms, Atoms | Groups]}, {among, ["", "", "", "*", "+", "?", "*?", "{2}"]}]},
    Other = {among, ["^", "$", "\\b", "|", "|", "(?=a)", "(?<=a)", "\\K"]},
    lists:append(some({either, [Repeated, Repeated, Repeated, Other]}, 3)).

spoil_list(List) ->
    case between(1, 40) of
        1 -> List ++ make({term, 0});
        2 -> List ++ [make({term, 1})];
        _ -> List
    end.

damage(<<>>) ->
    <<>>;
damage(Binary) ->
    {Before, <<Byte, After/binary>>} = split_binary(Binary, between(0, byte_size(Binary) - 1)),
    pick([
        Before,
        <<Before/binary, After/binary>>,
        <<Before/binary, (make(byte)), After/binary>>,
        <<Before/binary, (Byte + pick([-1, 1])), After/binary>>,
        <<Binary/binary, Byte>>
    ]).

node_name() -> <<119, 3, (pick("ab")), "@h">>.

external(Bytes) -> binary_to_term(<<131, Bytes/binary>>).
