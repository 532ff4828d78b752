/*
 * Places one operator graph with the annealer of the GNU Scientific Library.
 *
 *     anneal PROBLEM MOVES SEED guided|blind [HOT COLD]
 *
 * PROBLEM holds whole numbers: the counts of nodes, tasks and streams; each
 * node's capacity; each task's cost on each node, which is also its demand; the
 * cost between each two nodes; and each stream's two tasks and rate. The output
 * is each task's node.
 *
 * A move sends a task to another node, in exchange for a task there if it is
 * full. A blind move picks any node, and a guided one mostly a neighbour's.
 * Costs are updated in time that goes with the degree.
 */
#include <gsl/gsl_siman.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NODES = 128, MAX_TASKS = 5 * MAX_NODES, MAX_DEGREE = 8, TEMPERATURES = 100 };

static int nodes, tasks, guided;
static int capacity[MAX_NODES], cost[MAX_TASKS][MAX_NODES], distance[MAX_NODES][MAX_NODES];
static int degree[MAX_TASKS], peer[MAX_TASKS][MAX_DEGREE], rate[MAX_TASKS][MAX_DEGREE];

/* GSL copies this at every move, so it is kept small. */
struct plan {
	int energy;
	short load[MAX_NODES];
	unsigned char node[MAX_TASKS];
};

static void fail(const char *why) {
	fprintf(stderr, "anneal: %s\n", why);
	exit(2);
}

static int read_below(FILE *file, int limit) {
	int value;
	if (fscanf(file, "%d", &value) != 1 || value < 0 || value >= limit)
		fail("a number is missing or out of range");
	return value;
}

static void link_to(int task, int other, int amount) {
	if (degree[task] == MAX_DEGREE)
		fail("a task has too many streams");
	peer[task][degree[task]] = other;
	rate[task][degree[task]++] = amount;
}

static void read_problem(const char *path) {
	enum { LIMIT = 10000 };
	FILE *file = fopen(path, "r");
	if (!file)
		fail("cannot open the problem");
	nodes = read_below(file, MAX_NODES + 1);
	tasks = read_below(file, MAX_TASKS + 1);
	int streams = read_below(file, LIMIT);
	for (int p = 0; p < nodes; p++)
		capacity[p] = read_below(file, LIMIT);
	for (int t = 0; t < tasks; t++)
		for (int p = 0; p < nodes; p++)
			cost[t][p] = read_below(file, LIMIT);
	for (int p = 0; p < nodes; p++)
		for (int q = 0; q < nodes; q++)
			distance[p][q] = read_below(file, LIMIT);
	while (streams--) {
		int from = read_below(file, tasks), to = read_below(file, tasks), amount = read_below(file, LIMIT);
		link_to(from, to, amount);
		link_to(to, from, amount);
	}
	fclose(file);
}

static void move(struct plan *plan, int task, int to) {
	int from = plan->node[task];
	plan->energy += cost[task][to] - cost[task][from];
	for (int k = 0; k < degree[task]; k++) {
		int there = plan->node[peer[task][k]];
		plan->energy += rate[task][k] * (distance[to][there] - distance[from][there]);
	}
	plan->load[from] -= cost[task][from];
	plan->load[to] += cost[task][to];
	plan->node[task] = to;
}

static int below(const gsl_rng *random, int n) { return gsl_rng_uniform(random) * n; }

static void step(const gsl_rng *random, void *state, double size) {
	(void)size;
	struct plan *plan = state;
	int task = below(random, tasks), from = plan->node[task], to = from;
	if (guided && degree[task] > 0 && below(random, 8) < 6)
		to = plan->node[peer[task][below(random, degree[task])]];
	if (to == from)
		to = below(random, nodes);
	if (to == from)
		return;
	if (plan->load[to] + cost[task][to] <= capacity[to]) {
		move(plan, task, to);
		return;
	}
	int start = below(random, tasks);
	unsigned char *found = memchr(plan->node + start, to, tasks - start);
	if (!found && !(found = memchr(plan->node, to, start)))
		return;
	int other = found - plan->node;
	if (plan->load[to] + cost[task][to] - cost[other][to] <= capacity[to] &&
	    plan->load[from] + cost[other][from] - cost[task][from] <= capacity[from]) {
		move(plan, task, to);
		move(plan, other, from);
	}
}

static double energy(void *state) { return ((struct plan *)state)->energy; }

/* GSL asks for a metric, but its annealer does not use one. */
static double metric(void *a, void *b) { return fabs(energy(a) - energy(b)); }

/* The energy of the start counts as 0, since only differences matter. */
static void scatter(const gsl_rng *random, struct plan *plan) {
	for (int task = 0; task < tasks; task++) {
		int to, tries = 0;
		do {
			if (tries++ == 100 * nodes)
				fail("no node has room");
			to = below(random, nodes);
		} while (plan->load[to] + cost[task][to] > capacity[to]);
		plan->node[task] = to;
		plan->load[to] += cost[task][to];
	}
}

int main(int argc, char **argv) {
	if (argc != 5 && argc != 7)
		fail("usage: anneal PROBLEM MOVES SEED guided|blind [HOT COLD]");
	read_problem(argv[1]);
	guided = strcmp(argv[4], "guided") == 0;
	double hot = argc == 7 ? atof(argv[5]) : guided ? 120 : 45, cold = argc == 7 ? atof(argv[6]) : guided ? 20 : 10;
	gsl_rng *random = gsl_rng_alloc(gsl_rng_taus2);
	gsl_rng_set(random, strtoul(argv[3], NULL, 10) + 1);
	static struct plan plan;
	scatter(random, &plan);
	gsl_siman_params_t schedule = {
		.iters_fixed_T = atol(argv[2]) / TEMPERATURES,
		.k = 1,
		.t_initial = hot,
		.mu_t = pow(hot / cold, 1 / (TEMPERATURES - 0.5)),
		.t_min = cold,
	};
	gsl_siman_solve(random, &plan, energy, step, metric, NULL, NULL, NULL, NULL, sizeof plan, schedule);
	for (int task = 0; task < tasks; task++)
		printf("%d\n", plan.node[task]);
	gsl_rng_free(random);
	return 0;
}
