/* Least squares by modified Gram-Schmidt, as a program that kappa2 can grade.
 *
 *     cc -O2 -o solver solver.c -lm
 *     kappa2 run --solver cmd:./solver --suite kappa
 *
 * It reads one problem folder from each line of its input. It assumes a little-endian machine.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[8192];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file) perror(path), exit(1);
    return file;
}

static void read_doubles(const char *folder, const char *name, double *into, size_t count) {
    FILE *file = open_in(folder, name);
    if (fread(into, sizeof *into, count, file) != count) fprintf(stderr, "%s is too short\n", name), exit(1);
    fclose(file);
}

/* A is [X y] by columns, and R has room for p rows of p + 1. Returns 0 if a column vanishes. */
static int solve(double *A, double *R, double *coef, size_t n, size_t p) {
    for (size_t j = 0; j < p; j++) {
        double *q = A + j * n, *r = R + j * (p + 1);
        for (size_t i = 0; i < n; i++) r[j] = hypot(r[j], q[i]); /* squares could overflow */
        if (r[j] == 0) return 0;
        for (size_t i = 0; i < n; i++) q[i] /= r[j];
        for (size_t k = j + 1; k <= p; k++) {
            for (size_t i = 0; i < n; i++) r[k] += q[i] * A[k * n + i];
            for (size_t i = 0; i < n; i++) A[k * n + i] -= r[k] * q[i];
        }
    }
    for (size_t j = p; j-- > 0;) {
        double *r = R + j * (p + 1), sum = r[p];
        for (size_t k = j + 1; k < p; k++) sum -= r[k] * coef[k];
        coef[j] = sum / r[j];
    }
    return 1;
}

int main(void) {
    char folder[4096], line[4096], id[4096] = "";
    puts("kappa2 solver 1\nname c-mgs\npromise columnwise\nrank_policy full-rank\nend");
    fflush(stdout);
    while (fgets(folder, sizeof folder, stdin)) {
        size_t n = 0, p = 0;
        folder[strcspn(folder, "\r\n")] = 0;
        FILE *header = open_in(folder, "problem.txt");
        while (fgets(line, sizeof line, header)) {
            sscanf(line, "case %4095[^\n]", id);
            sscanf(line, "array X %zu %zu", &n, &p);
        }
        fclose(header);

        double *A = calloc((n + p + 1) * (p + 1), sizeof *A);
        if (!A) perror("calloc"), exit(1);
        double *R = A + n * (p + 1), *coef = R + p * (p + 1);
        read_doubles(folder, "X.f64", A, n * p);
        read_doubles(folder, "y.f64", A + n * p, n);
        int solved = n >= p && solve(A, R, coef, n, p);

        printf("kappa2 answer %s\n%s", id, solved ? "coef" : "error the columns are dependent");
        for (size_t j = 0; solved && j < p; j++) printf(" %.17g", coef[j]);
        puts("\nend");
        fflush(stdout);
        free(A);
    }
    return 0;
}
