defprotocol Tour.Shape do
  @spec area(t) :: number
  def area(shape)
end

defmodule Tour.Square do
  @moduledoc false
  defstruct side: 1

  defimpl Tour.Shape do
    def area(%{side: side}), do: side * side
  end

  defimpl String.Chars do
    def to_string(%{side: side}), do: "a square of #{side}"
  end
end

defmodule Tour.Error do
  defexception [:code]

  @impl true
  def message(%{code: code}), do: "failed with #{code}"
end

defmodule Tour.Stack do
  @moduledoc false
  use GenServer

  @spec start_link(list) :: GenServer.on_start()
  def start_link(items), do: GenServer.start_link(__MODULE__, items, name: name())

  @spec name() :: GenServer.name()
  def name, do: {:via, Registry, {Tour.Registry, :stack}}

  @impl true
  def init(items) do
    send(Tour, :started)
    {:ok, items}
  end

  @impl true
  def handle_call(:pop, _from, [top | rest]), do: {:reply, top, rest}

  @impl true
  def handle_cast({:push, item}, items), do: {:noreply, [item | items]}
end

defmodule Tour do
  @moduledoc "Elixir's standard library at work. What it prints doesn't vary."
  require Logger

  @spec main() :: :ok
  def main do
    Logger.configure(level: :info)
    collections()
    strings()
    protocols()
    exceptions()
    tasks()
    supervision()
    logging()
  end

  @spec evaluate() :: :ok
  def evaluate do
    source = """
    defmodule Fresh do
      def double(n) when is_integer(n), do: n * 2
    end

    for n <- 1..limit, rem(n, 2) == 1, into: %{}, do: {n, Fresh.double(n)}
    """

    IO.inspect(Code.eval_string(source, limit: 5))
    :ok
  end

  defp collections do
    1..20 |> Enum.filter(&(rem(&1, 3) == 0)) |> Enum.map(&(&1 ** 20)) |> IO.inspect()
    ~w(pear fig plum kiwi) |> Enum.group_by(&String.length/1) |> IO.inspect(label: "lengths")
    Stream.iterate(1, &(&1 * 2)) |> Stream.chunk_every(2) |> Enum.take(3) |> IO.inspect()
    IO.inspect({MapSet.new([3, 1, 1]), put_in(%{a: %{b: 1}}, [:a, :b], 2.5), [k: ~c"v"]})
    IO.inspect(Enum.to_list(1..60), limit: 40, width: 30)
    IO.inspect({Date.add(~D[2024-02-28], 2), URI.parse("https://example.com/a?b=1").port})
  end

  defp strings do
    text = "  Grüße, straße — 🇩🇪 é  "
    IO.puts(text |> String.trim() |> String.upcase() |> String.pad_leading(30, "."))
    IO.inspect({String.graphemes(text) |> length(), String.reverse(text), String.split(text)})
    IO.inspect({Regex.scan(~r/(\w)(\d+)/, "a1 b22"), String.replace("a-b", "-", "+")})
    IO.inspect({Float.round(2 / 3, 4), Integer.parse("42nd"), Base.encode64("trap"), <<1, 255>>})
    IO.puts(JSON.encode!(%{"list" => [1, nil, "é"]}))
  end

  defp protocols do
    square = %Tour.Square{side: 3}
    IO.puts("#{square} covers #{Tour.Shape.area(square)}: #{inspect(square)}")
  end

  defp exceptions do
    failures = [
      fn -> raise Tour.Error, code: 7 end,
      fn -> Map.fetch!(Map.new(a: 1), :b) end,
      fn -> String.to_integer("x") end,
      fn -> div(1, Enum.count([])) end,
      fn -> Tour.Shape.area(Enum.sum([1])) end,
      fn -> throw(:ball) end
    ]

    for failure <- failures do
      try do
        failure.()
      catch
        kind, reason -> IO.puts(Exception.format_banner(kind, reason, __STACKTRACE__))
      end
    end
  end

  defp tasks do
    {:ok, total} = Agent.start_link(fn -> 0 end)
    add = fn n -> Task.async(fn -> Agent.update(total, &(&1 + n)) end) end
    1..10 |> Enum.map(add) |> Task.await_many(:infinity)
    IO.inspect(Agent.get(total, & &1), label: "total")
    1..4 |> Task.async_stream(&(&1 * &1), timeout: :infinity) |> Enum.to_list() |> IO.inspect()
  end

  defp supervision do
    Process.register(self(), Tour)
    children = [{Registry, keys: :unique, name: Tour.Registry}, {Tour.Stack, [:first]}]
    {:ok, supervisor} = Supervisor.start_link(children, strategy: :one_for_one)
    GenServer.cast(Tour.Stack.name(), {:push, :second})
    IO.inspect(GenServer.call(Tour.Stack.name(), :pop))
    GenServer.stop(Tour.Stack.name())
    for _ <- 1..2, do: receive(do: (:started -> :ok))
    IO.inspect(GenServer.call(Tour.Stack.name(), :pop), label: "restarted")
    IO.inspect(Supervisor.count_children(supervisor).active)
    Supervisor.stop(supervisor)
  end

  defp logging do
    format = [format: "[$level] $metadata$message\n", metadata: [:user], colors: [enabled: false]]
    :ok = :logger.update_handler_config(:default, :formatter, Logger.Formatter.new(format))
    Logger.debug("too minor")
    Logger.warning("low on #{:plums}", user: 7)
    Logger.flush()
  end
end
