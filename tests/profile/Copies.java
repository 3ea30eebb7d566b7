/** Spends its time in System.arraycopy, which the JIT turns into a call of a stub. */
public class Copies {
    static final long[] from = new long[1 << 13], to = new long[1 << 13];

    static void copy(long[] source) {
        System.arraycopy(source, 0, to, 0, source.length);
    }

    static void copy(int times) {
        for (int i = 0; i < times; i++) {
            copy(from);
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 40_000; i++) {
            copy(10);
        }
        System.out.println("copied");
        System.exit(arguments.length);
    }
}
