/** Spends its time in mix, which the JIT inlines into spin. */
public class Hot {
    static long mix(long x) {
        x = (x ^ x >>> 31) * 0x2545f4914f6cdd1dL;
        x = (x ^ x >>> 29) * 0x9e3779b97f4a7c15L;
        x = (x ^ x >>> 27) * 0x5851f42d4c957f2dL;
        return x ^ x >>> 32;
    }

    static long spin(long x) {
        for (int i = 0; i < 10_000; i++) {
            x = mix(x);
        }
        return x;
    }

    public static void main(String[] arguments) {
        long x = 1;
        for (int i = 0; i < 30_000; i++) {
            x = spin(x);
        }
        System.out.println(x);
    }
}
