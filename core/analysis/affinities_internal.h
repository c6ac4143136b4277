/* One point's affinities. */
#ifndef JO_AFFINITIES_INTERNAL_H
#define JO_AFFINITIES_INTERNAL_H

/* In doubles, whose range holds the square of any float. */
double jo_squared_distance(const float *a, const float *b, int width);

/* Fills `row` with a Gaussian over these squared distances, which it overwrites. At least one is
 * finite, and an infinite one gets 0. */
void jo_fit_gaussian(float *row, double *distances, int count, double perplexity);

#endif
