family_ops = []
