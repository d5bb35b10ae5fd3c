package glovebox.training;

import java.io.*;
import java.math.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;
import java.util.stream.*;

/** Exercises common APIs, so that the ahead-of-time caches include their classes. */
public class Training {
    enum Colour { RED, GREEN }

    sealed interface Shape permits Square {}

    record Square(int side, String name) implements Shape {}

    public static void main(String[] args) throws Exception {
        Scanner scanner = new Scanner(new ByteArrayInputStream("3 1.5 word\n".getBytes()));
        int count = scanner.nextInt();
        System.out.printf("%d %.2f %-8s%n", count, scanner.nextDouble(), scanner.next());

        try (BufferedReader reader = new BufferedReader(new InputStreamReader(System.in));
                PrintWriter writer = new PrintWriter(
                        new BufferedWriter(new OutputStreamWriter(new ByteArrayOutputStream())))) {
            writer.println(new StringTokenizer("a b").nextToken() + reader.ready() + count + 1L + 'c' + 0.5);
        }

        List<Square> squares = IntStream.range(0, count)
                .mapToObj(i -> new Square(i, "s" + i))
                .collect(Collectors.toList());
        squares.sort(Comparator.comparingInt(Square::side).reversed().thenComparing(Square::name));
        Map<String, Long> groups = squares.stream()
                .filter(square -> square.side() > 0)
                .collect(Collectors.groupingBy(Square::name, TreeMap::new, Collectors.counting()));
        groups.entrySet().stream().sorted(Map.Entry.comparingByValue()).limit(2).forEach(System.out::println);
        System.out.println(
                Arrays.stream("a, b".split(",\\s*")).map(String::trim).distinct().collect(Collectors.joining()));

        Map<Colour, Deque<Integer>> queues = new LinkedHashMap<>();
        for (Colour colour : Colour.values()) {
            queues.computeIfAbsent(colour, key -> new ArrayDeque<>()).add(switch (colour) {
                case RED -> 1;
                case GREEN -> new Random(1).nextInt(9);
            });
        }
        Supplier<Object> createCollections =
                () -> List.of(new PriorityQueue<>(Set.of(1)), new LinkedList<>(), new HashSet<>(squares));
        if (squares.get(0) instanceof Square(int side, String name)) {
            System.out.println(name + side + queues + createCollections.get() + Optional.of(LocalDate.of(2000, 1, 1)));
        }
        IO.println(new BigDecimal(BigInteger.TWO.pow(70)).setScale(2, RoundingMode.HALF_UP));

        try (ExecutorService pool = Executors.newFixedThreadPool(2)) {
            System.out.println(CompletableFuture.supplyAsync(() -> Arrays.stream(new int[] {1}).sum(), pool).get());
        }
    }
}
