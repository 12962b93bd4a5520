def table(ratings):
    return dict(zip(ratings.arms, ratings.counts.tolist(), strict=True))
