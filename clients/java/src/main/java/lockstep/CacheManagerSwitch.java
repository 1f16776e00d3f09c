package lockstep;

import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.cache.CacheManager;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.util.Assert;

/**
 * Puts a {@link LockstepCacheManager} in front of each RedisCacheManager bean. A proxy keeps the
 * bean's name and class, so whatever refers to it still does.
 */
final class CacheManagerSwitch implements BeanPostProcessor, SmartInitializingSingleton {
  private final ListableBeanFactory beans;
  private final Set<String> served = ConcurrentHashMap.newKeySet();

  CacheManagerSwitch(ListableBeanFactory beans) {
    this.beans = beans;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (!(bean instanceof RedisCacheManager plain) || named().isEmpty()) {
      return bean;
    }
    CacheManager switched = new LockstepCacheManager(plain, beans.getBean(Lockstep.class));
    served.addAll(switched.getCacheNames());
    return Proxies.extend(
        plain,
        call ->
            call.getMethod().getName().equals("getCache") && call.getArguments().length == 1
                ? switched.getCache((String) call.getArguments()[0])
                : call.proceed());
  }

  /** An application that asked for fenced caches must not start without them. */
  @Override
  public void afterSingletonsInstantiated() {
    Set<String> missing = named();
    if (!missing.isEmpty()) {
      beans.getBeansOfType(CacheManager.class); // They may be lazy.
    }
    missing.removeAll(served);
    Assert.state(
        missing.isEmpty(),
        "lockstep is to switch the caches "
            + missing
            + ", but no RedisCacheManager bean has them; check the names, @EnableCaching and"
            + " spring.cache.type=redis");
  }

  private Set<String> named() {
    LockstepOptions options = beans.getBean(LockstepOptions.class);
    Set<String> names = new TreeSet<>(options.caches);
    names.addAll(options.preparedCaches);
    return names;
  }
}
