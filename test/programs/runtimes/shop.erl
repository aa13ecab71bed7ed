% Calls: serve > handle > parse > scan, handle > index > mix, handle > order. Argument: requests to serve.
% Each of those calls is followed by an addition, since a tail call leaves no frame.
-module(shop).
-export([main/1]).

scan(Seed, 0) -> Seed;
scan(Seed, Step) -> scan((Seed * 31 + Step) band 16#ffffff, Step - 1).

parse(Seed) -> scan(Seed, 10000) + scan(Seed + 1, 10000).

mix(_, 0, Table) -> map_size(Table);
mix(Seed, Step, Table) -> mix(Seed, Step - 1, Table#{Seed + Step => Step}).

index(_, 0, Total) -> Total;
index(Seed, Step, Total) -> index(Seed, Step - 1, Total + mix(Seed + Step, 30, #{})).

order(Seed) -> hd(lists:reverse(lists:seq(Seed, Seed + 3000))) + 1.

handle(Seed) -> parse(Seed) + index(Seed, 20, 0) + order(Seed).

serve(0, Total) -> Total;
serve(Seed, Total) -> serve(Seed - 1, Total + handle(Seed)).

main([Requests]) ->
    io:format("~b~n", [serve(list_to_integer(Requests), 0)]),
    halt().
